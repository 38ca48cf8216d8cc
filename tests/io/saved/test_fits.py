"""A loaded fit against the fresh one, and `file=`."""

import gc
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from dta_results import five_studies
from hypothesis import given, settings
from hypothesis import strategies as st
from made_fits import made_fit
from made_models import COV, DATA, MODELS, made
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

import berm
from berm import FileError, brm, prior
from berm.design import bases, contrasts, expressions
from berm.io.saved import container, models
from berm.priors.prior import AnalysisDefault

pytestmark = pytest.mark.filterwarnings("ignore::berm.BermWarning")  # draws are made up or few


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.nc"


def reloaded(fit, path):
    fit.save(path)
    return berm.load(path)


def assert_same(loaded, fit):
    data = fit.spec.design.data
    assert_frame_equal(loaded.data, fit.data[loaded.data.columns], check_exact=True)
    for table in (berm.as_draws_df, berm.prior_summary):
        assert_frame_equal(table(loaded), table(fit), check_exact=True)
    assert_array_equal(berm.log_lik(loaded), berm.log_lik(fit))
    assert_array_equal(berm.posterior_epred(loaded, data[::-1]), berm.posterior_epred(fit, data[::-1]))
    assert (loaded.sampling, loaded.backend, loaded.spec.family) == (fit.sampling, fit.backend, fit.spec.family)
    assert (loaded.plan, loaded.draws.settings) == (fit.plan, fit.draws.settings)


@pytest.mark.parametrize("name", MODELS)
def test_every_model_survives(name, path):
    assert_same(reloaded(made(name), path), made(name))
    assert models._replays(made(name).spec)  # what a release that learns otherwise relies on


@pytest.mark.parametrize("options", [{}, {"sample_prior": "only"}])
def test_a_loaded_fit_does_what_a_fresh_one_does(options, path):
    priors = [prior("normal(0, 1)"), AnalysisDefault("normal(0, 3)", "sd")]
    coding = {"f": pd.DataFrame({"gap": [0.5, -0.5]}, ["b", "a"])}
    fit = brm("y ~ scale(x) + f + (1 | g)", DATA, prior=priors, contrasts=coding, iter=200, silent=2, **options)
    loaded = reloaded(fit, path)
    assert_same(loaded, fit)
    assert str(loaded) == str(fit) and loaded.spec.priors == fit.spec.priors
    assert_frame_equal(loaded.predict(), fit.predict(), check_exact=True)
    assert_same(berm.load(path, data=DATA).update(". ~ . + z"), fit.update(". ~ . + z"))
    if not options:
        code = "import sys, berm; print(berm.hypothesis(berm.load(sys.argv[1]), 'fgap = 0').table.log_BF10.iloc[0])"
        elsewhere = subprocess.check_output([sys.executable, "-c", code, path])
        assert float(elsewhere) == berm.hypothesis(fit, "fgap = 0").table.log_BF10.iloc[0]


def test_an_empty_fit_with_a_labelled_fcor_matrix_survives(path):
    data = pd.DataFrame({"y": DATA.y[:6].to_numpy(), "rival": COV.index[::-1]}, COV.index)
    loaded = reloaded(
        brm(berm.bf("y ~ fcor(V)", "sigma = 1"), data, data2={"V": COV}, backend="numpyro", empty=True), path
    )
    assert loaded.sampled is None and loaded.requested_backend == "numpyro"
    assert_array_equal(loaded.spec.design.data2["V"], COV)
    assert_array_equal(loaded.spec.design.fcor, COV)


def test_a_formula_keeps_every_digit(path):
    fit = made_fit(f"y ~ I(x >= {float(DATA.x[0])!r}) + I(z * 0.30000000000000004)", DATA)
    assert reloaded(fit, path).spec.design.formula == fit.spec.design.formula


def test_a_dta_result_survives(path):
    loaded = reloaded(result := five_studies(), path)
    assert str(loaded) == str(result)
    assert_frame_equal(loaded.draws, result.draws, check_exact=True)
    with pytest.raises(FileError, match="dta"):
        brm("y ~ x", DATA, file=path)


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.lists(st.text(max_size=6), min_size=2, max_size=2))
def test_any_label_survives(tmp_path_factory, texts):
    labels = ["AA", "aa", "a/b\0", "组 别", *(f"{i}{text}" for i, text in enumerate(texts))]
    data = pd.DataFrame({"größe": DATA.y, "a/b": np.resize(labels, 48), "f": pd.Categorical(np.repeat(labels, 8))})
    fit = made_fit("größe ~ f + (f || `a/b`)", data, chains=1, draws=4)
    assert_same(reloaded(fit, tmp_path_factory.mktemp("labels") / "fit.nc"), fit)


def test_xarray_and_arviz_open_the_file(path):
    import arviz

    stats = {"diverging": np.eye(4, 250, dtype=bool)}
    fit = made_fit("y ~ x + (x | g)", DATA, stats=stats)
    assert_array_equal(reloaded(fit, path).draws.stats["diverging"], stats["diverging"], strict=True)
    with xr.open_datatree(path) as tree:
        for group in ("posterior", "sample_stats", "observed_data"):
            assert tree[group].to_dataset().equals(fit.idata[group].to_dataset())
    assert_array_equal(arviz.from_netcdf(path)["posterior"]["b_x"], fit.variables["b_x"])


def test_later_defaults_do_not_change_a_saved_fit(path, monkeypatch):
    fit = made_fit("y ~ poly(x, 2) + rating + (1 | g)", DATA)
    fit.save(path)
    learn = bases.learn_polynomials
    monkeypatch.setattr("berm.model.spec.default_priors", lambda design: ())
    monkeypatch.setattr(bases, "learn_polynomials", lambda x, degree: learn(2 * x, degree))
    monkeypatch.setitem(contrasts._NAMED, "contr.poly", contrasts._NAMED["contr.sum"])
    monkeypatch.setattr(container, "library_versions", lambda: {"berm": "99"})
    loaded = reloaded(berm.load(path), path)
    assert_same(loaded, fit)
    assert loaded.versions == fit.versions and loaded.versions["numpy"] == np.__version__


def test_a_formula_whose_meaning_changed_is_refused(path, monkeypatch):
    made_fit("y ~ scale(x)", DATA).save(path)
    scale = expressions.Evaluator.scale
    monkeypatch.setattr(expressions.Evaluator, "scale", lambda self, call: scale(self, call) / 2)
    with pytest.raises(FileError, match=r"saved by berm .* other numbers"):
        berm.load(path)


CALL = {"formula": "y ~ x + f + (1 | gr(g, cov = A))", "data": DATA, "data2": {"A": COV}, "iter": 20, "seed": 1}


@pytest.fixture
def runs(monkeypatch):
    """The calls of the sampler, which here makes up its draws."""
    calls = []

    def run(spec, sampling, backend):
        calls.append(backend)
        rng, shape = np.random.default_rng(len(calls)), (sampling.chains, sampling.draws)
        parameters = {name: rng.uniform(1, 2, shape) for name in spec.distributions}
        return "made", replace(made("cov").draws, parameters=parameters, effects=(rng.normal(size=(*shape, 6, 1)),))

    monkeypatch.setattr("berm.fit.run", run)
    return calls


CHANGES = {
    "value": {"data": DATA.assign(x=np.where(DATA.index == 0, np.nextafter(DATA.x, 9), DATA.x))},
    "level name": {"data": DATA.assign(f=DATA.f.replace("a", "A"))},
    "level order": {"data": DATA.assign(f=pd.Categorical(DATA.f, ["b", "a"]))},
    "row": {"data": DATA[1:]},
    "formula": {"formula": CALL["formula"] + " + z"},
    "link": {"family": berm.gaussian("log")},
    "prior": {"prior": prior("normal(0, 1)")},
    "bound": {"prior": prior("", lb=0)},
    "contrast": {"contrasts": {"f": "contr.sum"}},
    "data2": {"data2": {"A": 2 * COV}},
    "control": {"control": {"adapt_delta": 0.9}},
    "sample_prior": {"sample_prior": "yes"},
    "backend": {"backend": "pymc"},
} | {name: {name: value} for name, value in {"iter": 30, "warmup": 5, "thin": 2, "chains": 2, "seed": 2}.items()}


@pytest.mark.parametrize("change", CHANGES)
def test_file_refits_after_a_change_that_matters(change, path, runs):
    brm(**CALL, file=path)
    second = brm(**CALL | CHANGES[change], file=path)
    assert_same(brm(**CALL | CHANGES[change], file=path), second)
    assert len(runs) == 2


def test_file_reuses_a_fit_and_repeats_its_warnings(path, runs):
    first = brm(**CALL, file=path)
    edited = DATA.assign(z=0, more="text", f=DATA.f.astype(object)).iloc[:, ::-1]
    for change in ({"seed": None}, {"cores": 7, "silent": 2}, {"data": edited}):
        with pytest.warns(berm.ConvergenceWarning):
            again = brm(**CALL | change, file=str(path))
        assert_frame_equal(berm.as_draws_df(again), berm.as_draws_df(first))
        assert (again.sampling.seed, again.backend) == (1, "made")
    assert len(runs) == 1 and "more" in again.spec.design.source


def test_file_and_empty_fits(path, runs):
    brm(**CALL, empty=True).save(path)
    assert brm(**CALL, file=path).sampled and not brm(**CALL, file=path, empty=True).sampled
    assert berm.load(path).sampled and len(runs) == 1


def test_file_fails_before_sampling(path, runs):
    path.write_text("notes")
    for bad in (path, path.parent, path.parent / "absent" / "fit.nc", path / "fit.nc", path.parent / ("long" * 99)):
        with pytest.raises(FileError):
            brm(**CALL, file=bad)
    assert not runs and path.read_text() == "notes"


def test_a_fit_that_cannot_be_saved_is_not_lost(path, runs, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(FileError, match="No space") as caught:
        brm(**CALL, file=path)
    assert caught.value.fit.ndraws == 40 and not list(path.parent.iterdir())
    del caught
    gc.collect()  # of the traceback, which holds the bytes that were not written
