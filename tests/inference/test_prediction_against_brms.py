"""The draws of one brms fit, put into berm, must give what brms computed from them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_fits import made_fit

import berm
from berm.inference.loo import loo_pit

R = json.loads((Path(__file__).parents[1] / "reference" / "prediction.json").read_text())
SHOWN = np.array(R["shown"]) - 1

pytestmark = pytest.mark.filterwarnings("ignore:(Pareto k|p_waic) is above")


def rebuilt(sigma_times=1):
    draws = {name: np.reshape(values, (R["chains"], -1)) for name, values in R["draws"].items()}
    draws["sigma"] = draws["sigma"] * sigma_times
    effects = [
        np.moveaxis([[draws.pop(f"r_{group}[{level},{coef}]") for coef in coefs] for level in levels], (0, 1), (2, 3))
        for group, levels, coefs in (("g", "abcde", ["Intercept", "scalex"]), ("h", "uv", ["Intercept"]))
    ]
    chains, each = draws["sigma"].shape
    options = {"chains": chains, "draws": each, "contrasts": {"f": "contr.sum"}}
    return made_fit(R["formula"], R["data"], draws, effects=effects, **options)


@pytest.fixture(scope="module")
def fit():
    return rebuilt()


def close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("re_formula", R["fitted_rows"])
@pytest.mark.parametrize("rows", ["fitted_rows", "new_rows"])
def test_predictions(fit, rows, re_formula):
    want = R[rows][re_formula]
    options = {
        "newdata": pd.DataFrame(R["newdata"]) if rows == "new_rows" else None,
        "re_formula": None if re_formula == "all" else re_formula,
    }
    for name in ("posterior_linpred", "posterior_epred", "log_lik"):
        close(getattr(berm, name)(fit, **options)[SHOWN], want[name])
    close(fit.fitted(**options), want["fitted"])
    close(fit.residuals(method="posterior_epred", **options), want["residuals"])
    close(berm.bayes_R2(fit, **options), want["bayes_R2"])


def test_r2_as_draws_and_robust(fit):
    close(berm.bayes_R2(fit, robust=True, probs=(0.1, 0.5)), R["robust_R2"])
    close(berm.bayes_R2(fit, summary=False)["R2"][SHOWN], R["R2_draws"])


@pytest.mark.parametrize("name", ["loo", "waic"])
def test_criteria(fit, name):
    result, want = getattr(berm, name)(fit), pd.DataFrame(R[name]["pointwise"])
    assert list(result.pointwise) == list(want)
    columns = [column for column in want if column != "mcse_elpd_loo"]  # which is tested with r_eff
    close(result.pointwise[columns], want[columns])
    close(result.estimates, R[name]["estimates"])
    close([result.elpd, result.se], R[name]["estimates"][0])


def efficiency(likelihood, lags_left_out):
    """Geyer's initial monotone estimate from split chains, summing to `lags_left_out` before their end at most."""
    halves = likelihood.reshape(2 * R["chains"], -1)
    n = halves.shape[1]
    covariance = np.mean([np.correlate(h - h.mean(), h - h.mean(), "full")[n - 1 :] for h in halves], axis=0) / n
    rho = 1 - (covariance[0] * n / (n - 1) - covariance) / (covariance[0] + halves.mean(axis=1).var(ddof=1))
    rho[0] = 1
    pairs = rho[: n - 1 : 2] + rho[1::2]
    last = next(i for i, pair in enumerate(pairs) if pair <= 0 or 2 * i >= n - lags_left_out)
    rest = rho[2 * last] if pairs[last] >= 0 else max(0, rho[2 * last])
    return 1 / (2 * np.minimum.accumulate(pairs[:last]).sum() - 1 + rest)


def test_r_eff_differs_only_in_the_last_lag_that_is_summed(fit):
    """Where the autocorrelation stays positive to the end of a chain, R stops one pair of lags before ArviZ."""
    terms, likelihoods = berm.loo(fit).terms, np.exp(berm.log_lik(fit)).T
    theirs = np.array(R["loo"]["r_eff"])
    close([efficiency(row, 5) for row in likelihoods], theirs)
    close([efficiency(row, 4) for row in likelihoods], terms["r_eff"])
    close(terms["ess"] / terms["r_eff"], R["loo"]["n_eff"] / theirs)
    mcse = np.array(R["loo"]["pointwise"]["mcse_elpd_loo"])
    close(np.expm1(terms["mcse"] ** 2) * terms["r_eff"], np.expm1(mcse**2) * theirs)


def test_importance_weights(fit):
    result = berm.loo(fit)
    close(result.pareto_k, R["loo"]["pareto_k"])
    close(loo_pit(fit), R["loo_pit"])


def test_comparison(fit):
    table = berm.loo_compare(rebuilt(sigma_times=2), fit, criterion="waic", model_names=["wide", "fit"])
    want = pd.DataFrame(R["comparison"]["table"], index=R["comparison"]["models"])
    pd.testing.assert_frame_equal(table, want, check_dtype=False, rtol=1e-6)
