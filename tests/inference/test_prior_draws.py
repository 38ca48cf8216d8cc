import numpy as np
from made_fits import RESULTS, brms_fit, made_fit, rows
from scipy import stats

from berm import as_draws_df, prior


def test_the_variables_have_the_names_that_brms_gives():
    expected = set(RESULTS["draws"]) - {"lp__", "lprior"}
    assert set(as_draws_df(brms_fit()).columns) == expected | {".chain", ".iteration", ".draw"}


def test_draws_follow_the_priors():
    priors = [
        prior("normal(1, 2)", class_="Intercept"),
        prior("normal(0, 3)"),
        prior("normal(0, 2)", class_="sd"),
        prior("lkj(2)", class_="cor"),
    ]
    fit = made_fit("y ~ x + (x + f | g)", rows(), prior=priors, sample_prior="yes", draws=1000)
    draws = as_draws_df(fit)
    expected = {
        "prior_Intercept": stats.norm(1, 2),
        "prior_b": stats.norm(0, 3),
        "prior_sd_g": stats.halfnorm(0, 2),
        "prior_cor_g": stats.beta(2.5, 2.5, -1, 2),
    }
    for name, distribution in expected.items():
        assert stats.kstest(draws[name], distribution.cdf).pvalue > 0.001, name
    induced = stats.norm(1, np.hypot(2, 3 * rows().x.mean()))
    assert stats.kstest(fit.idata["prior"]["b_Intercept"].values.ravel(), induced.cdf).pvalue > 0.001


def test_flat_priors_and_constants_have_no_draws():
    fit = made_fit("y ~ x", rows(), prior=prior("constant(1)", class_="sigma"), sample_prior="yes")
    assert list(as_draws_df(fit).filter(like="prior_")) == ["prior_Intercept"]
    assert not {"b_Intercept", "b_x"} & set(fit.idata["prior"])
    assert as_draws_df(made_fit("y ~ x", rows())).filter(like="prior_").empty
