"""Rough values and units of the parameters, from which a search or a sampler can start."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from berm.arrays import Array
from berm.design.predictors import Predictor, category_dpars
from berm.design.responses import Response
from berm.families.base import Dpar
from berm.families.links import LINKS
from berm.model.defaults import response_values, scalar_dpars
from berm.model.spec import ModelSpec, sd_name, suffixed, threshold_names


@dataclass(frozen=True)
class Start:
    values: dict[str, float]  # of every parameter in `spec.distributions`, inside its prior's bounds
    units: dict[str, float]  # a change that one row would notice
    eta_units: Array  # the same for each linear predictor


def starting_values(spec: ModelSpec) -> Start:
    design, priors = spec.design, spec.distributions
    values = {name: prior.median if prior.is_proper else 0.0 for name, prior in priors.items()}
    units, eta_units = dict.fromkeys(priors, 0.3), {}
    for response in design.responses:
        y = response_values(design, response)
        for dpar in scalar_dpars(design):
            values[name := suffixed(dpar.name, response.name)] = _typical(spec, dpar, y)
            units[name] = abs(values[name]) or 1.0
        if spec.family.response == "ordinal":
            counts = np.bincount(y.astype(int) - 1, minlength=len(response.categories)) + 0.5
            cuts = LINKS[spec.family.link].forward(counts.cumsum()[:-1] / counts.sum())
            values |= dict(zip(threshold_names(response), cuts, strict=True))
        for one in (one for one in design.predictors if one.resp == response.name):
            centre, eta_units[one] = _level(spec, one, response, values)
            centre -= sum(float(design.observed[offset].mean()) for offset in one.side.offsets)
            x = spec.centred_x[:, one.start : one.columns.stop]
            flat_fit = np.linalg.lstsq(x, np.full(len(x), centre * (not one.has_thresholds)))[0]
            for i, column, value in zip(one.columns, x.T, flat_fit, strict=True):
                name = spec.coefficients[i]
                units[name] = eta_units[one] / (float(np.sqrt(np.mean(column**2))) or 1.0)
                values[name] = values[name] if one.nlpar and priors[name].is_proper else float(value)
    for grouping, z in zip(design.groupings, design.z, strict=True):
        for k, column in enumerate(z.T):
            name = sd_name(grouping, k)
            values[name] = units[name] = (
                0.5 * eta_units[grouping.effect_of(k)[0]] / (float(np.sqrt(np.mean(column**2))) or 1.0)
            )
    for name, prior in priors.items():
        margin = min(0.1 * units[name], (prior.upper - prior.lower) / 4)
        if not prior.lower < values[name] < prior.upper:
            values[name] = float(np.clip(values[name], prior.lower + margin, prior.upper - margin))
    return Start(values, units, np.array([eta_units[one] for one in design.predictors]))


def rival_starts(spec: ModelSpec, mode: Mapping[Any, float]) -> list[dict[Any, float]]:
    """Other values from which to seek a mode, given one: none unless a prior conflicts with it or mu is non-linear."""
    priors = {name: prior for name in spec.coefficients if (prior := spec.distributions[name]).is_proper}
    conflicts = {n: p.median for n, p in priors.items() if p.spread and abs(mode[n] - p.median) > 3.5 * p.spread}
    changes = [conflicts] if conflicts else []
    nonlinear = [spec.coefficients[i] for one in spec.design.predictors if one.nlpar for i in one.columns]
    if nonlinear:
        rng = np.random.default_rng(0)
        changes += [{name: -mode[name]} for name in nonlinear[:6] if spec.distributions[name].lower < -abs(mode[name])]
        changes += [{n: float(priors[n].draw(1, rng)[0]) for n in nonlinear if n in priors} for _ in range(4)]
    return [{**mode, **change} for change in changes]


def _on_scale_of_mu(spec: ModelSpec, y: Array) -> Array:
    return np.log(y[y > 0]) if spec.family.log_scale and (y > 0).any() else y


def _typical(spec: ModelSpec, dpar: Dpar, y: Array) -> float:
    if dpar.typical == "least":
        return 0.5 * float(y.min())
    if dpar.typical == "scale":
        return 0.8 * float(_on_scale_of_mu(spec, y).std()) or 1.0
    return float(dpar.typical)


def _level(spec: ModelSpec, predictor: Predictor, response: Response, values: dict[str, float]) -> tuple[float, float]:
    """A typical value of a linear predictor, and its unit."""
    family, y = spec.family, response_values(spec.design, response)
    if predictor.nlpar:
        first = spec.coefficients[predictor.start] if predictor.columns else ""
        prior = spec.distributions.get(first)
        return (
            (values[first], min(prior.spread or 1.0, abs(values[first]) or np.inf) / 3)
            if prior and prior.is_proper
            else (1.0, 0.3)
        )
    if dpar := next((dpar for dpar in family.dpars if dpar.name == predictor.dpar), None):
        typical = _typical(spec, dpar, y)
        if dpar.link == "identity":
            return typical, abs(typical) or 1.0
        return float(LINKS[dpar.link].forward(np.array(typical or 1.0))), 1.0
    if family.response == "categorical":
        return float(
            np.log((np.sum(y == category_dpars(response).index(predictor.dpar) + 2) + 0.5) / (np.sum(y == 1) + 0.5))
        ), 1.0
    if family.has_categories or family.needs == "dec":
        return float(family.link != "identity" and not family.has_categories), 1.0
    y, link = _on_scale_of_mu(spec, y), LINKS[family.link]
    mean = (
        y.mean()
        if not family.is_discrete
        else (y.sum() + 0.5) / (np.sum(spec.design.observed.get("trials", np.ones(len(y)))) + 1)
    )
    if family.link == "identity":
        return float(mean), float(y.std()) or 1.0
    with np.errstate(all="ignore"):
        centre = float(np.nan_to_num(link.forward(np.array(mean)), nan=0, posinf=0, neginf=0))
    return centre, 0.3 * abs(centre) or 1.0 if family.link in ("inverse", "sqrt", "softplus", "squareplus") else 1.0
