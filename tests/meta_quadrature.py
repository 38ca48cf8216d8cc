"""Meta-analyses by dense algebra and quadrature over the sds, with normal priors on the coefficients."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from berm import brm, prior

PRIORS = [prior("normal(0, 1)", class_="Intercept"), prior("normal(0, 0.5)", class_="sd")]
HALF_NORMAL = stats.halfnorm(scale=0.5)


def studies(count=8, seed=0, effect=0.3, tau=0.2, bias=0.0):
    rng = np.random.default_rng(seed)
    se = rng.uniform(0.08, 0.4, count)
    names = [f"s{i:02}" for i in range(count)]
    y = rng.normal(effect + bias * se, np.hypot(se, tau))
    return pd.DataFrame({"y": y, "s": se, "study": names, "lab": [f"lab{i // 3}" for i in range(count)]})


def fitted(data, formula="y | se(s) ~ 1 + (1 | study)", priors=PRIORS, **options):
    return brm(formula, data, prior=priors, seed=1, silent=2, **options)


class Exact:
    """`sds` maps a column to the prior of its sd. A coefficient's prior sd of inf is flat, and of 0 removes it."""

    def __init__(self, data, sds=None, x=None, prior_sds=(1.0,), covariance=None):
        sds = {"study": HALF_NORMAL} if sds is None else sds
        y, prior_sds = data["y"].to_numpy(), np.array(prior_sds)
        x = (np.ones((len(y), 1)) if x is None else x)[:, prior_sds > 0]
        prior_sds = prior_sds[prior_sds > 0]
        # Even steps in the logit of a prior's quantile reach far into its tails.
        logits, step = np.linspace(-14, 16, 3000 if len(sds) < 2 else 90, retstep=True)
        grid = np.array(list(product(*(one.isf(special.expit(-logits)) for one in sds.values()))))
        masses = np.prod(list(product(step * stats.logistic.pdf(logits), repeat=len(sds))), axis=1)
        self.sds = dict(zip(sds, grid.T, strict=True))
        total = (np.diag(data["s"] ** 2) if covariance is None else covariance)[None]
        for name, values in self.sds.items():
            labels = data[name].to_numpy(str)
            total = total + values[:, None, None] ** 2 * (labels[:, None] == labels)
        inverse = np.linalg.inv(total)
        self.covariances = np.linalg.inv(x.T @ inverse @ x + np.diag(prior_sds**-2.0))
        score = x.T @ inverse @ y
        self.means = np.einsum("gij,gj->gi", self.covariances, score)
        logs = np.sum(score * self.means, axis=1) - inverse @ y @ y - np.linalg.slogdet(2 * np.pi * total)[1]
        logs = (logs + np.linalg.slogdet(self.covariances)[1]) / 2 - np.log(prior_sds[np.isfinite(prior_sds)]).sum()
        self.log_evidence = special.logsumexp(logs + np.log(masses))
        self.weights = special.softmax(logs + np.log(masses))

    def coefficient(self, combination=(1.0,)):
        """The means, sds and weights of the normals whose mixture is the posterior."""
        c = np.array(combination)
        return self.means @ c, np.sqrt(self.covariances @ c @ c), self.weights

    def sd(self, name="study"):
        return self.sds[name], np.full(len(self.weights), 1e-9), self.weights


def assert_matches(row, mixture, robust=False, interval=True):
    """Within about 4.5 Monte Carlo errors of 3,000 effective draws."""
    means, sds, weights = mixture
    mean = weights @ means
    sd = np.sqrt(weights @ (sds**2 + (means - mean) ** 2))

    def cdf(value):
        return weights @ special.ndtr((value - means) / sds)

    if robust:
        assert cdf(row["Estimate"]) == pytest.approx(0.5, abs=0.04)
    else:
        assert row["Estimate"] == pytest.approx(mean, abs=0.08 * sd)
        assert row["Est.Error"] == pytest.approx(sd, rel=0.1)
    if interval:
        assert [cdf(row["CI.Lower"]), cdf(row["CI.Upper"])] == pytest.approx([0.025, 0.975], abs=0.013)
