"""Summaries and reports state the method and the settings that made the draws."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from made_fits import made_fit, rows

from berm import bf, brm, cfa, load, prior, report
from berm.io.saved import draws

pytestmark = pytest.mark.filterwarnings("ignore::berm.ConvergenceWarning")
NUTS_WORDS = ("warm", "adapt_delta", "treedepth", "iter =", "iterations", "divergent", "NUTS")
CONTROL = {"adapt_delta": 0.93, "max_treedepth": 7}


def texts(fit):
    return " ".join(str(fit).split()), report(fit, [], figures=False).markdown


def test_independence_sampling_has_no_settings_of_nuts():
    fit = brm("y ~ x", rows(), control=CONTROL, iter=1300, warmup=300, thin=2, seed=1)
    summary, method = texts(fit)
    assert fit.backend == "collapsed" and not [word for word in NUTS_WORDS if word in summary + method]
    assert "4 chains, each with 500 draws" in summary
    assert "4 chains of 500 kept draws (seed 1), which gave 2,000 draws" in method


def test_berms_nuts_is_named_with_its_reason_and_its_settings():
    fit = brm("y ~ x", rows(), "gamma", control=CONTROL, iter=700, warmup=300, seed=1)
    assert fit.plan == ("collapsed", "NUTS", fit.draws.reason) and "not a Gaussian" in fit.plan.reason
    summary, method = texts(fit)
    assert "Back end: collapsed, by NUTS (adapt_delta = 0.93; max_treedepth = 7)." in summary
    assert fit.plan.reason not in summary and fit.plan.reason in " ".join(str(fit.summary(priors=True)).split())
    assert f"with berm's own back end, by NUTS. The method was chosen because {fit.plan.reason}." in method
    assert "700 iterations (300 of them warm-up;" in method and "raised" not in summary + method
    with pytest.raises(AttributeError):
        fit.plan = None


def test_settings_that_divergences_raised_are_stated_and_are_what_the_advice_starts_from():
    fit = made_fit("y ~ x", rows(), stats={"diverging": np.eye(4, 250, dtype=bool)})
    raised = fit.draws.settings | {"iter": 1200, "warmup": 950, "adapt_delta": 0.99}
    summary, method = texts(replace(fit, sampled=replace(fit.draws, settings=raised)))
    assert "iter = 1200; warmup = 950" in summary and "1,200 iterations (950 of them warm-up" in method
    for text in (summary, method):
        assert "adapt_delta was raised to 0.99," in text and "0.999}" in text


@pytest.mark.parametrize("backend", ["auto", "pymc"])
def test_draws_from_the_priors_have_no_chains(backend):
    fit = brm("y ~ 1", rows(), sample_prior="only", control=CONTROL, backend=backend, seed=1)
    summary, method = texts(fit)
    assert not [word for word in (*NUTS_WORDS, "pymc", "collapsed") if word in summary + method]
    assert "We took 4,000 independent draws from the priors (seed 1)." in method


def test_a_sem_records_nuts_and_keeps_the_record_in_its_file(tmp_path):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(150, 1)) + rng.normal(0, 0.6, (150, 3)), columns=list("abc"))
    fit = cfa("f =~ a + b + c", data, control={"adapt_delta": 0.93}, chains=1, iter=200, warmup=120, seed=1)
    fit.save(tmp_path / "fit.nc")
    for one in (fit, load(tmp_path / "fit.nc")):
        summary, method = texts(one)
        assert one.draws.sampler.startswith("NUTS") and "collapsed" not in method
        assert "iter = 200; warmup = 120" in summary
        assert "200 iterations (120 of them warm-up; adapt_delta = 0.93; max_treedepth = 10; seed 1)" in method


@pytest.mark.parametrize(
    ("saved_as", "sampler", "backend", "adapt_delta"),
    [
        ("collapsed", "independence Metropolis-Hastings on the collapsed posterior", "collapsed", None),
        ("collapsed", "NUTS, with the latent variables integrated out", "nutpie", 0.8),
        ("pymc", "NUTS (nutpie, rerun with adapt_delta = 0.97)", "pymc", 0.97),
    ],
)
def test_what_ran_is_recovered_from_format_1(saved_as, sampler, backend, adapt_delta):
    saved = {"parameters": {}, "effects": [], "stats": {}, "sampler": sampler}
    fit = made_fit("y ~ 1", rows())
    document = {"backend": saved_as, "draws": saved, "sampling": vars(fit.sampling), "model": {}}
    found, restored = draws.restore(document, fit.spec)
    assert (found, restored.settings.get("adapt_delta")) == (backend, adapt_delta)


@pytest.mark.parametrize(
    ("formula", "options", "kind"),
    [
        ("y | se(s) ~ 1", {}, "common-effect meta-analysis"),
        ("y | se(s) ~ x", {}, "common-effect meta-regression"),
        ("y | se(s) ~ (1 | study)", {}, "random-effects meta-analysis"),
        ("y | se(s) ~ (1 | study)", {"prior": prior("constant(0)", class_="sd")}, "common-effect meta-analysis"),
        ("y | se(s, sigma = TRUE) ~ 1", {}, "random-effects meta-analysis"),
        ("y | se(s) ~ f + (1 | g/study)", {}, "multilevel random-effects meta-regression"),
        (bf("y ~ fcor(V)", "sigma = 1"), {"data2": {"V": np.eye(24) / 4}}, "common-effect meta-analysis"),
    ],
)
def test_a_meta_analysis_is_named_for_its_kind(formula, options, kind):
    summary, method = texts(made_fit(formula, rows(), **options))
    assert f"Model: {kind}" in summary and f"We fitted a Bayesian {kind} of y" in method
