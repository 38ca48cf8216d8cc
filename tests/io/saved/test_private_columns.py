"""A saved fit holds the model's columns, and of the rest only what the user names."""

import json
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
from made_fits import made_fit, rows
from pandas.testing import assert_frame_equal, assert_index_equal
from saved_samples import SAMPLES

import berm
from berm import DataError, brm

pytestmark = pytest.mark.filterwarnings("ignore::berm.BermWarning")  # draws are made up or few

EMAILS = [f"secret{i}@example.org" for i in range(24)]
PHONES = 4915112345000 + np.arange(24)
DATA = rows().assign(email=EMAILS, phone=PHONES)
BRIEF = {"chains": 2, "iter": 40, "seed": 1, "silent": 2}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.nc"


def leaks(path):
    """Whether any variable of the file, once unpacked, has an address or a phone number."""
    found = [b"secret" in path.read_bytes()]

    def look(_, node):
        if isinstance(node, h5py.Dataset):
            values = np.asarray(node[()])
            found.append(b"secret" in (repr(values.tolist()).encode() if values.dtype == object else values.tobytes()))
            found.append(values.dtype.kind in "if" and bool(np.isin(values, PHONES).any()))

    with h5py.File(path) as file:
        file.visititems(look)
    return any(found)


def test_only_the_models_columns_are_saved(path):
    fit = made_fit(berm.bf("y | weights(s) ~ log(x + 9) + (1 | email | g)", "sigma ~ f"), DATA, draws=5)
    fit.save(path)
    assert not leaks(path) and list(berm.load(path).data) == ["y", "x", "s", "f", "g"]
    for keep in ("email", ["phone"], True):
        fit.save(path, keep=keep)
        assert leaks(path)
    assert_frame_equal(berm.load(path).data, DATA)
    assert_frame_equal(fit.data, DATA)
    with pytest.raises(DataError, match="Did you mean 'email'"):
        fit.save(path, keep="emial")


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(EMAILS),
        pd.CategoricalIndex(EMAILS),
        pd.Index(PHONES, name="mobile"),
        pd.Index(EMAILS, name="g"),
        pd.MultiIndex.from_arrays([range(24), EMAILS]),
    ],
)
def test_a_private_index_is_left_out_and_never_replaced_by_numbers(index, path):
    fit = made_fit("y ~ x + (1 | g)", data := DATA.set_axis(index), draws=5)
    fit.save(path)
    assert not leaks(path)
    with pytest.warns(berm.BermWarning, match=r"load\(path, data=\.\.\.\)"):
        assert list(berm.load(path).fitted().index[:2]) == ["row 1", "row 2"]
    assert_index_equal(berm.load(path, data=data).fitted().index, index)
    fit.save(path, keep="index")
    assert_index_equal(berm.load(path).fitted().index, index)


@pytest.mark.parametrize("data", [DATA[DATA.x > 1.5], DATA[::-1], DATA.set_index(["g", "f"], drop=False)])
def test_an_index_that_reveals_nothing_more_is_saved(data, path):
    made_fit("y ~ f + (1 | g)", data, draws=5).save(path)
    assert_index_equal(berm.load(path).fitted().index, data.index)


@pytest.mark.parametrize("ordered", [False, True])
def test_excluded_people_leave_no_label(ordered, path):
    people = pd.Categorical([*EMAILS[:3], *DATA.g[3:]], ordered=ordered)
    data = DATA.assign(g=people, f=pd.Categorical([*EMAILS[:3], *DATA.f[3:]]))[3:]
    known = pd.DataFrame(np.eye(6) + np.arange(1, 7)[:, None] * np.arange(1, 7) / 50, *[people.categories[::-1]] * 2)
    data2 = {"A": known.iloc[:, ::-1], "unused": DATA}
    fit = made_fit("y ~ f + (1 | gr(g, cov = A))", data, data2=data2, draws=5)
    fit.save(path)
    again = berm.load(path).update(empty=True)
    assert not leaks(path) and (again.spec.design.groupings[0].cov == fit.spec.design.groupings[0].cov).all()


def test_unused_categories_stay_only_where_the_model_reads_them(path):
    data = DATA.assign(
        f=pd.Categorical(DATA.f, ["secret", "lo", "hi", "none"]),
        g=pd.Categorical(DATA.g, ["a", "gap", "b", "c"]),
        rating=pd.Categorical(np.resize(["low", "high"], 24), ["low", "middle", "high"], ordered=True),
    )
    fit = made_fit("rating ~ relevel(f, 'none') + unclass(g)", data, family="cumulative", draws=20)
    fit.save(path)
    loaded = berm.load(path)
    assert not leaks(path) and set(berm.posterior_predict(loaded).flat) == {1, 3}
    assert (loaded.update(empty=True).spec.design.x == fit.spec.design.x).all()


def test_the_labels_of_an_fcor_matrix_and_notes_on_other_columns_are_left_out(path):
    data, known = DATA.set_index("email"), pd.DataFrame(np.eye(24), EMAILS, EMAILS)
    data.attrs = {"berm.merged": {"phone": ["secret 1", "secret 2"]}, "owner": "secret"}
    brm("y ~ x + fcor(V)", data, data2={"V": known}, empty=True).save(path)
    assert not leaks(path)


def test_what_needs_a_missing_column_says_how_to_supply_it(path):
    made_fit("y | se(s) ~ 1 + (1 | study)", DATA, draws=20).save(path)
    fit = berm.load(path)
    for use in (
        lambda fit: fit.update(". ~ . + x", empty=True),
        lambda fit: berm.pp_check(fit, "stat_grouped", group="f"),
        lambda fit: berm.forest(fit, study="email"),
        lambda fit: berm.kfold(fit, group="f"),
        lambda fit: berm.cumul(fit, order="x"),
    ):
        with pytest.raises(DataError, match=r"load\(path, data=\.\.\.\).*keep="):
            use(fit)
    assert "b_x" in berm.load(path, data=DATA).update(". ~ . + x", empty=True).spec.coefficients


@pytest.mark.parametrize(
    ("data", "cause"), [(DATA[1:], "23 rows"), (DATA[::-1], "differs"), (DATA[["y"]], "column 'x'")]
)
def test_supplied_data_must_be_the_fitted_ones(data, cause, path):
    made_fit("y ~ x", DATA, draws=5).save(path)
    with pytest.raises(DataError, match=cause):
        berm.load(path, data=data)


def test_file_follows_keep_without_sampling_again(path, monkeypatch):
    first = brm("y ~ x", DATA, file=path, keep="email", **BRIEF)
    assert leaks(path)
    monkeypatch.delattr("berm.fit.run")
    assert "email" in brm("y ~ x", DATA, file=path, **BRIEF).data and not leaks(path)
    written = path.stat().st_mtime_ns
    brm("y ~ x", DATA.assign(email=""), file=path, **BRIEF)
    assert path.stat().st_mtime_ns == written
    assert_frame_equal(berm.as_draws_df(berm.load(path)), berm.as_draws_df(first))


def _pooled(data, **options):
    return berm.brm_multiple("y ~ x", [data, data], workers=1, **options, **BRIEF)


def _sem(data, **options):
    return berm.sem("y ~ x + s", data, empty=True, **options)


def _dta(data, **options):
    return berm.dta(data, **options, **BRIEF)


@pytest.mark.parametrize("analyse", [_pooled, _sem, _dta])
def test_other_analyses(analyse, path):
    counts = np.random.default_rng(1).integers([20, 1, 1, 30], [60, 9, 9, 90], (24, 4))
    data = DATA.join(pd.DataFrame(counts, columns=["TP", "FP", "FN", "TN"])).set_index("email")
    result = analyse(data, keep="phone")
    result.save(path)
    assert list(berm.load(path).data.phone) == list(PHONES)
    result.save(path, keep=[])
    assert not leaks(path)
    assert_frame_equal(berm.load(path, data=[data, data] if analyse is _pooled else data).data, data)


def test_a_dta_result_of_format_1_keeps_its_tables_when_saved_again(path):
    (result := berm.load(SAMPLES / "format1" / "dta.nc")).save(path)
    assert_frame_equal(berm.load(path).data, result.data)
    assert list(result.data.TP) == [20, 31, 9, 44]


def test_the_store_of_fit_many_holds_no_data(tmp_path):
    berm.fit_many("y ~ x", DATA.set_index("email"), file=tmp_path / "run.db", workers=1, **BRIEF)
    assert b"secret" not in (tmp_path / "run.db").read_bytes()


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("format1/earlier_*.nc")), ids=lambda path: path.stem)
def test_a_file_of_format_1_opens_whole_and_is_the_same_model_when_saved_again(sample, path):
    fit = berm.load(shutil.copy(sample, path))
    assert len(fit.data.columns) == 13 and fit.data.email[0] == "person0@example.org"
    fit.save(path)
    again, expected = berm.load(path), json.loads(sample.with_suffix(".json").read_text())["close"]
    assert "email" not in again.data
    for newdata in (None, fit.data):
        np.testing.assert_allclose(
            berm.log_lik(again, None if fit.spec.design.formula.fcor else newdata).mean(axis=0), expected["log_lik"]
        )
