import pytest
from legibility import assert_legible
from meta_quadrature import HALF_NORMAL, PRIORS, Exact, assert_matches, fitted, studies
from scipy import stats

from berm import prior, tau_sensitivity
from berm.errors import BermError, PriorError, UnsupportedError


def test_each_prior_matches_quadrature_and_inherits_no_bounds():
    data = studies(6, tau=0.4)
    fit = fitted(data, priors=[PRIORS[0], prior("normal(0, 0.5)", class_="sd", ub=0.3)])
    others = ["normal(0, 0.05)", "cauchy(0, 0.05)", "inv_gamma(1, 0.15)", prior("", class_="sd", ub=2), "constant(0)"]
    result = tau_sensitivity(fit, others)
    references = {
        "normal(0, 0.5) on [0, 0.3], as fitted": stats.truncnorm(0, 0.6, scale=0.5),
        "normal(0, 0.05)": stats.halfnorm(scale=0.05),
        "cauchy(0, 0.05)": stats.halfcauchy(scale=0.05),
        "inv_gamma(1, 0.15)": stats.invgamma(1, scale=0.15),
        "uniform(0, 2)": stats.uniform(0, 2),
    }
    for name, reference in references.items():
        exact = Exact(data, {"study": reference})
        assert_matches(result.table.loc["b_Intercept", name], exact.coefficient())
        assert_matches(result.table.loc["sd_study__Intercept", name], exact.sd())
    assert_matches(result.table.loc["b_Intercept", "constant(0)"], Exact(data, {}).coefficient())
    assert_legible(result.plot())


def test_one_level_can_be_varied_alone():
    data = studies(12)
    fit = fitted(data, "y | se(s) ~ 1 + (1 | lab) + (1 | study)")
    table = tau_sensitivity(fit, "exponential(20)", vary="sd_lab__Intercept").table
    exact = Exact(data, {"lab": stats.expon(scale=0.05), "study": HALF_NORMAL})
    for level in ("lab", "study"):
        assert_matches(table.loc[f"sd_{level}__Intercept", "exponential(20)"], exact.sd(level), interval=False)


def test_the_default_priors_follow_the_effects_unit():
    data = studies()
    small, large = (
        tau_sensitivity(fitted(data.assign(y=data["y"] * unit, s=data["s"] * unit), priors=prior("", "Intercept")))
        for unit in (1, 100)
    )
    taus = [one.table["Estimate"]["sd_study__Intercept"].to_numpy()[1:] for one in (small, large)]
    assert len(taus[0]) == 8 and taus[1] / 100 == pytest.approx(taus[0], rel=0.08)


def test_bad_input_is_refused():
    fit = fitted(studies())
    with pytest.raises(UnsupportedError, match="no tau"):
        tau_sensitivity(fitted(studies(), "y | se(s) ~ 1", None))
    with pytest.raises(BermError, match="sd_study__Intercept"):
        tau_sensitivity(fit, vary="tau")
    with pytest.raises(BermError, match="at least one prior"):
        tau_sensitivity(fit, [])
    for wrong in (0.5, PRIORS[0]):
        with pytest.raises(PriorError, match="A prior on tau"):
            tau_sensitivity(fit, wrong)
