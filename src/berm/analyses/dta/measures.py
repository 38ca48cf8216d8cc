"""Each model's parameters in the other's terms (Harbord et al. 2007), and the measures that follow from them."""

from collections.abc import Mapping
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from berm.arrays import Array

Parameters = Mapping[str, Array]


def hsroc_terms(bivariate: Parameters) -> dict[str, Array]:
    sd_sensitivity, sd_specificity, cor = (bivariate[name] for name in ("sd_sensitivity", "sd_specificity", "cor"))
    with np.errstate(divide="ignore", invalid="ignore"):  # a prior may fix an sd at zero, which leaves no curve
        shape = np.log(sd_specificity / sd_sensitivity)
        ill = bivariate["logit_sensitivity"] * np.exp(shape / 2)
        well = bivariate["logit_specificity"] * np.exp(-shape / 2)
        return {
            "threshold": (ill - well) / 2,
            "accuracy": ill + well,
            "shape": shape,
            "sd_threshold": np.sqrt(sd_sensitivity * sd_specificity * (1 - cor) / 2),
            "sd_accuracy": np.sqrt(2 * sd_sensitivity * sd_specificity * (1 + cor)),
        }


def bivariate_terms(hsroc: Parameters) -> dict[str, Array]:
    scale, along, across = np.exp(hsroc["shape"] / 2), hsroc["sd_threshold"] ** 2, hsroc["sd_accuracy"] ** 2 / 4
    with np.errstate(invalid="ignore"):
        return {
            "logit_sensitivity": (hsroc["accuracy"] / 2 + hsroc["threshold"]) / scale,
            "logit_specificity": (hsroc["accuracy"] / 2 - hsroc["threshold"]) * scale,
            "sd_sensitivity": np.sqrt(along + across) / scale,
            "sd_specificity": np.sqrt(along + across) * scale,
            "cor": (across - along) / (across + along),
        }


def sroc(accuracy: ArrayLike, shape: ArrayLike, fpr: ArrayLike) -> Array:
    """The sensitivity on Rutter and Gatsonis's summary curve, (draws, false positive rates)."""
    scale = np.exp(-np.asarray(shape, float) / 2)[..., None]
    return expit(np.asarray(accuracy, float)[..., None] * scale + scale**2 * logit(np.asarray(fpr, float)))


@cache
def _nodes() -> tuple[Array, Array]:
    """Gauss-Legendre in an angle, which crowds the nodes towards the ends, where the curve is steep."""
    nodes, weights = np.polynomial.legendre.leggauss(80)
    angle = np.pi * (nodes + 1) / 2
    return (1 - np.cos(angle)) / 2, weights * np.sin(angle) * np.pi / 4


def auc(accuracy: Array, shape: Array) -> Array:
    """The area under the whole summary curve."""
    fpr, weights = _nodes()
    return sroc(accuracy, shape, fpr) @ weights


def summary_point(bivariate: Parameters) -> dict[str, Array]:
    ill, well = bivariate["logit_sensitivity"], bivariate["logit_specificity"]
    return {
        "sensitivity": expit(ill),
        "specificity": expit(well),
        "LR+": expit(ill) / expit(-well),
        "LR-": expit(-ill) / expit(well),
        "DOR": np.exp(ill + well),
    }


def i_squared(bivariate: Parameters, sizes: Mapping[str, Array]) -> dict[str, Array]:
    """The share of variance that lies between studies, by Zhou and Dendukuri (2014), given the studies' sizes."""
    result, ratios = {}, []
    for measure, people in sizes.items():
        mean, between = bivariate[f"logit_{measure}"], bivariate[f"sd_{measure}"] ** 2
        # The expectation of 1 / (n p (1 - p)) when logit p is normal.
        within = 2 * (1 + np.exp(between / 2) * np.cosh(mean)) * np.mean(1 / people[people > 0])
        ratios.append(between / within)
        result[f"I2_{measure}"] = between / (between + within)
    joint = np.sqrt(ratios[0] * ratios[1] * (1 - bivariate["cor"] ** 2))
    return result | {"I2": joint / (1 + joint)}
