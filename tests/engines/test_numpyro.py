import pytest
from graph_checks import assert_meta_analysis_matches_quadrature, meta_priors, studies
from made_models import DATA

from berm import UnsupportedError, brm

META = "y | se(s) ~ 1 + (1 | study)"
OPTIONS = {"backend": "numpyro", "silent": 2}


def test_without_numpyro_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setattr("berm.export.numpyro.find_spec", lambda name: None)
    with pytest.raises(UnsupportedError, match=r"berm\[numpyro\]"):
        brm(META, studies(), backend="numpyro")


def test_a_meta_analysis_matches_quadrature():
    pytest.importorskip("numpyro")
    fit = brm(META, studies(), prior=meta_priors(), chains=2, iter=5000, warmup=1000, thin=2, seed=1, **OPTIONS)
    assert fit.backend == "numpyro"
    assert fit.draws.stats["diverging"].shape == fit.draws.stats["reached_max_treedepth"].shape == (2, 2000)
    sd = fit.draws.parameters["sd_study__Intercept"]
    assert (sd != sd.astype("float32")).any()
    assert_meta_analysis_matches_quadrature(fit.draws, 1)


def test_a_function_that_jax_lacks_is_refused():
    pytest.importorskip("numpyro")
    with pytest.raises(UnsupportedError, match="student model"):
        brm("y | cens(hit) ~ 1", DATA, "student", **OPTIONS)
