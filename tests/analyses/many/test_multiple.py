import numpy as np
import pandas as pd
import pytest
from many_jobs import Inline

import berm
from berm import BermError, ConvergenceWarning, DataError, UnsupportedError, brm_multiple, prior

PRIORS = prior("normal(0, 5)") + prior("normal(0, 5)", class_="Intercept")


def imputed(shifts=(0, 3, -2)):
    """Far more different than imputations are, so that using only one of them would show."""
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": rng.normal(size=24), "s": 0.3, "g": list("abcdef") * 4})
    data["y"] = data["x"] + rng.normal(0, 0.3, 24)
    return [data.assign(x=data["x"] * (1 + i) + shift, y=data["y"] + 4 * i) for i, shift in enumerate(shifts)]


def fitted(formula, data, priors=None, **options):
    return brm_multiple(formula, data, prior=priors, **{"seed": 1, "executor": Inline()} | options)


@pytest.fixture(scope="module")
def pooled():
    return fitted("y | se(s) ~ x", imputed(), PRIORS)


def test_the_draws_are_the_mixture_of_the_exact_posteriors(pooled):
    means, variances = [], []
    for data in imputed():
        x = np.column_stack([np.ones(24), data["x"] - data["x"].mean()])
        covariance = np.linalg.inv(x.T @ x / 0.09 + np.eye(2) / 25)
        uncentre = np.array([[1, -data["x"].mean()], [0, 1]])
        means.append(uncentre @ covariance @ x.T @ data["y"] / 0.09)
        variances.append(np.diag(uncentre @ covariance @ uncentre.T))
    table = berm.fixef(pooled)
    assert isinstance(pooled, berm.Fit) and pooled.ndraws == 12_000
    assert table["Estimate"].to_numpy() == pytest.approx(np.mean(means, axis=0), abs=0.003)
    assert table["Est.Error"].to_numpy() ** 2 == pytest.approx(np.var(means, 0) + np.mean(variances, 0), rel=0.02)


@pytest.mark.parametrize(("formula", "family"), [("y ~ x + (1 | g)", "gaussian"), ("rating ~ x", "cumulative")])
def test_predictions_are_those_of_the_separate_fits(formula, family):
    data = [one.assign(rating=[1, 2, 3, 2] * 6) for one in imputed((0, 3))]
    fit, new = fitted(formula, data, prior("normal(0, 5)"), family=family), data[0][:3]
    separate = np.concatenate([berm.posterior_epred(part, new) for part in fit.fits])
    assert berm.posterior_epred(fit, new) == pytest.approx(separate)
    assert fit.fits[0].spec.prior_rows == fit.fits[1].spec.prior_rows
    assert set(berm.prior_summary(fit).query("`class` == 'Intercept'")["source"]) == {"default"}


def test_convergence_is_judged_within_each_data_set(pooled):
    each = [berm.diagnostics(part)["Rhat"] for part in pooled.fits]
    assert list(pooled.summary().fixed["Rhat"]) == list(np.max(each, axis=0)) and np.max(each) < 1.01
    assert "pooled over 3 imputed data sets" in repr(pooled) and "Warning" not in repr(pooled)
    with pytest.warns(ConvergenceWarning) as caught:
        fitted("y | se(s) ~ x", imputed((0, 1)), iter=40)
    assert {str(one.message)[:10] for one in caught} == {"Data set 1", "Data set 2"}


def test_hypotheses_have_pooled_probabilities_and_no_bayes_factor(pooled):
    table = berm.hypothesis(pooled, ["x > 0.7", "x = 0"]).table
    assert table["Post.Prob"][0] == pytest.approx(1 / 3, abs=0.01)
    assert table["log_BF10"].isna().all() and table["Note"].str.contains("imputed").all()


@pytest.mark.parametrize(
    "use",
    [
        *(berm.marginal_likelihood, berm.loo, berm.waic, berm.kfold, berm.bayes_R2, berm.log_lik, berm.pp_check),
        *(berm.report, berm.conditional_effects, berm.to_pymc, berm.to_bambi, berm.leave1out, berm.forest),
        lambda fit: berm.bayes_factor(fit.fits[0], fit),
        lambda fit: berm.prior_sensitivity(fit, "x = 0"),
        lambda fit: berm.emmeans(fit, "x"),
        lambda fit: fit.update(". ~ 1"),
        lambda fit: fit.residuals(),
        berm.rope,
    ],
)
def test_what_would_use_only_the_first_data_set_is_refused(pooled, use):
    with pytest.raises(UnsupportedError, match="only the first"):
        use(pooled)


def test_a_pooled_fit_is_saved_whole(tmp_path):
    fit = fitted("y ~ x", imputed())
    fit.save(tmp_path / "fit.nc")
    loaded = berm.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(berm.as_draws_df(loaded), berm.as_draws_df(fit), check_exact=True)
    assert repr(loaded.summary(priors=True)) == repr(fit.summary(priors=True))
    assert list(loaded.fits[2].spec.design.y) == list(imputed()[2]["y"])


def test_data_sets_whose_parameters_mean_different_things_are_refused():
    first, second = imputed((0, 1))
    with pytest.raises(DataError, match=r"scale\(\)"):
        fitted("y ~ scale(x)", [first, second])
    for formula, message in (("y ~ g", "levels"), ("y ~ (1 | g)", "groups")):
        with pytest.raises(DataError, match=message):
            fitted(formula, [first, second.replace({"g": {"a": "A1"}})])
    with pytest.raises(DataError, match=r"In data set 2: .*no column 'x'"):
        fitted("y ~ x", [first, second.drop(columns="x")])
    with pytest.raises(BermError, match="list of two or more"):
        fitted("y ~ x", first)
