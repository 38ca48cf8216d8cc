"""Results of `dta` on simulated studies, fitted once for the tests of their plots and predictive values."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

from berm import dta

TESTS = ["_old $\\x$", "new"]  # matplotlib would hide the one and read it as mathematics


def studies(count, seed):
    rng = np.random.default_rng(seed)
    logits = rng.multivariate_normal([1.2, 2], [[0.5, -0.3], [-0.3, 0.6]], count)
    ill, well = rng.integers(10, 120, count), rng.integers(30, 400, count)
    tp, tn = rng.binomial(ill, expit(logits[:, 0])), rng.binomial(well, expit(logits[:, 1]))
    labels = [f"Study {i + 1}" for i in range(count)]
    return pd.DataFrame({"study": labels, "TP": tp, "FP": well - tn, "FN": ill - tp, "TN": tn})


@cache
def five_studies():
    """One has nobody with the condition, one no false negative and one no false positive."""
    data = studies(5, seed=1)
    data.loc[0, ["TP", "FN"]] = data.loc[1, "FN"] = data.loc[2, "FP"] = 0
    return dta(data, seed=1)


@cache
def two_tests():
    """Sixty studies, with a numeric covariate whose mean is 2002."""
    kind = pd.Categorical(np.repeat(TESTS, 30), TESTS)
    data = studies(60, seed=2).assign(kind=kind, year=2000 + np.arange(60) % 5)
    return dta(data, test="kind", covariates="year", seed=1)


def simulated_new_studies(draws, seed):
    """Sensitivity and specificity of ten new studies a draw, by another route than berm's."""
    rng = np.random.default_rng(seed)
    draws = pd.concat([draws] * 10)
    specificity = rng.normal(draws["logit_specificity"], draws["sd_specificity"])
    slope = draws["cor"] * draws["sd_sensitivity"] / draws["sd_specificity"]
    centre = draws["logit_sensitivity"] + slope * (specificity - draws["logit_specificity"])
    return expit(rng.normal(centre, draws["sd_sensitivity"] * np.sqrt(1 - draws["cor"] ** 2))), expit(specificity)


def drawn(axes, gid):
    return [artist for artist in axes.get_children() if artist.get_gid() == gid]
