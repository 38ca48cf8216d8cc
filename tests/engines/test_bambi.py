import numpy as np
import pymc as pm
import pytest
from graph_checks import (
    MODELS,
    assert_meta_analysis_matches_quadrature,
    density_errors,
    meta_priors,
    spec_of,
    studies,
    trials,
    without_compiler,
)
from scipy import stats

from berm import UnsupportedError, brm, prior
from berm.engines.bambi.model import model_to_sample
from berm.engines.export import to_bambi


@pytest.mark.parametrize("name", MODELS)
def test_the_model_has_the_joint_density(name):
    spec = spec_of(name)
    assert density_errors(spec, model_to_sample(spec)) == pytest.approx(0, abs=1e-5)


def test_a_meta_analysis_in_millions_matches_quadrature():
    fit = brm("y | se(s) ~ 1 + (1 | study)", studies(1e6), prior=meta_priors(1e6), seed=1, cores=1, backend="bambi")
    assert fit.backend == "bambi"
    assert_meta_analysis_matches_quadrature(fit.draws, 1e6)


def test_prior_draws_ignore_the_data():
    priors = [prior("normal(3, 2)", "Intercept"), prior("constant(1)", "sigma")]
    fit = brm("y ~ 1", trials(), prior=priors, sample_prior="only", chains=1, seed=1, backend="bambi")
    assert stats.kstest(fit.draws.parameters["Intercept"][0], stats.norm(3, 2).cdf).pvalue > 1e-3


@pytest.mark.parametrize("response", ["y", "y | se(s)", "y | se(s, sigma = TRUE)"])
def test_the_export_can_be_rebuilt_and_predicts_new_rows_with_bambis_own_methods(response):
    data = trials()
    model = to_bambi(brm(f"{response} ~ x + (x | g)", data, prior=prior("normal(0, 1)"), empty=True))
    model.build()
    assert "sd_g__x" in model.backend.model.named_vars
    with without_compiler():
        idata = pm.sample_prior_predictive(2, model=model.backend.model, random_seed=1)
    draws = idata.prior
    idata["posterior"] = draws
    predicted = model.predict(idata, data=model.data[:5], inplace=False).posterior["mu"].to_numpy()[0, 1]
    value = {name: draws[name].to_numpy()[0, 1] for name in draws.data_vars}
    slopes = value["b_x"] + value["r_g__x"][data.g]
    want = value["Intercept"] - value["b_x"] * data.x.mean() + value["r_g__Intercept"][data.g] + slopes * data.x
    assert predicted == pytest.approx(want[:5].to_numpy())
    assert abs(value["cor_g__Intercept__x"]) < 1


def test_the_users_names_stay_out_of_bambis_formula():
    data = trials().rename(columns={"x": "print(1)", "g": "a/b|c"})
    model = to_bambi(brm("y ~ `print(1)` + (1 | `a/b|c`)", data, empty=True))
    assert model.formula.main == "y ~ 1 + x1 + (0 + z0_0|g0)"
    assert np.array_equal(model.data["x1"], data["print(1)"])


def test_what_bambi_cannot_express_is_refused_by_name():
    slopes = prior("normal(0, 1)")
    with pytest.raises(UnsupportedError, match="constant column 'w'"):
        brm("y ~ w", trials().assign(w=2), prior=slopes, backend="bambi")
    with pytest.raises(UnsupportedError, match="single row"):
        brm("y | se(s) ~ 1", studies()[:1], backend="bambi")
    with pytest.raises(UnsupportedError, match='sample_prior="only"'):
        to_bambi(brm("y ~ x", trials(), prior=slopes, sample_prior="only", empty=True))
