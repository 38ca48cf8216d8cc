"""Tables with a row for each observation carry the user's index, so that pandas puts them on the right rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_fits import made_fit, rows
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_index_equal

import berm
from berm.inference.kfold import make_folds

pytestmark = pytest.mark.filterwarnings("ignore::berm.BermWarning")  # draws are made up or few

COUNT = 24
INDEXES = {
    "filtered": pd.Index(np.arange(COUNT) * 3 + 1),
    "reversed": pd.RangeIndex(COUNT)[::-1],
    "repeated": pd.Index(np.arange(COUNT) % 12),
    "text": pd.Index([f"p{i}" for i in range(COUNT)], name="person"),
    "dates": pd.date_range("2020-01-01", periods=COUNT),
    "levels": pd.MultiIndex.from_product([list("ba"), range(12)], names=["site", "trial"]),
}
COMPLETE = np.arange(COUNT) != 2
BRIEF = {"chains": 2, "iter": 60, "seed": 1, "silent": 2}
every_index = pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)


def table(index):
    return rows(COUNT).assign(x=lambda data: data.x.where(COMPLETE)).set_axis(index)


def line(data):
    """A fit whose every draw has the slope 2."""
    return made_fit("y ~ 0 + x", data, {"b_x": 2.0}, draws=30)


@every_index
def test_predictions_and_criteria(index, tmp_path):
    data = table(index)
    (fresh := line(data)).save(tmp_path / "kept.nc", keep="index")
    fresh.save(tmp_path / "bare.nc")
    for fit in (fresh, berm.load(tmp_path / "kept.nc"), berm.load(tmp_path / "bare.nc", data=data)):
        for result in (fit.fitted(), fit.predict(), fit.residuals(), berm.loo(fit).pointwise, berm.waic(fit).pointwise):
            assert_index_equal(result.index, index[COMPLETE], exact=False)
        assert_allclose(fit.fitted().Estimate, 2 * data.x[COMPLETE])
    assert_index_equal(berm.model_matrix("y ~ x", data).index, index[COMPLETE], exact=False)
    new = data[:2:-1]
    for newdata in (new, {"x": new.x}):
        assert_index_equal(fresh.fitted(newdata).index, new.index, exact=False)
    assert_index_equal(fresh.update(". ~ . + s", empty=True).data.index, index)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.permutations(range(COUNT)), st.integers(5, COUNT))
def test_a_new_column_lands_on_its_rows(order, count):
    data = table(pd.RangeIndex(COUNT)).iloc[order[:count]].copy()
    data["fitted"] = line(data).fitted().Estimate
    assert_allclose(data.fitted, 2 * data.x)


def test_a_dict_of_labelled_columns():
    data = table(INDEXES["text"])
    assert list(line(data.to_dict()).fitted().index) == list(data.index[COMPLETE])


def test_the_studies_of_dta():
    counts = {"TP": [20, 31, 9, 60], "FP": [3, 8, 0, 11], "FN": [5, 2, 4, 11], "TN": [60, 71, 38, 169]}
    data = pd.DataFrame(counts | {"study": ["A", "B", "C", "Total"]}, [9, 4, 7, 1]).iloc[[3, 0, 1, 2]]
    assert berm.dta(data, **BRIEF).studies.study.to_dict() == {9: "A", 4: "B", 7: "C"}


def test_tables_with_several_categories():
    data = table(INDEXES["levels"])
    fit = made_fit("g ~ x", data, family="categorical", draws=10)
    for result in (fit.fitted(), fit.predict()):
        assert_index_equal(result.index, data.index[COMPLETE])


def test_messages_still_count_rows_from_one():
    data = table(INDEXES["text"]).assign(y=lambda data: data.y.mask(data.index == "p5", 60))
    result = berm.loo(berm.brm("y ~ x", data, **BRIEF | {"iter": 400}), reloo=True)
    assert "refitted without each of row 6 (" in str(result) and result.pointwise.elpd_loo.idxmin() == "p5"


def test_kfold():
    data = table(INDEXES["repeated"])
    result = berm.kfold(berm.brm("y ~ x", data, **BRIEF), folds=data.f)
    assert_index_equal(result.pointwise.index, data.index[COMPLETE])


@pytest.mark.parametrize("name", ["filtered", "reversed", "text", "levels"])
def test_a_series_of_folds_is_matched_by_index(name):
    data = table(INDEXES[name])
    fit, expected = line(data[3:]), pd.factorize(data.g[3:])[0]
    for folds in (data.g[3:], data.g[3:].sort_values(), data.g.sample(frac=1, random_state=1)):
        assert_array_equal(make_folds(fit, 10, folds, None, None), expected)
    with pytest.raises(berm.DataError, match=r"index, which lacks .*folds.to_numpy\(\)"):
        make_folds(fit, 10, data.g[:-3], None, None)


def test_folds_with_repeated_labels_must_be_in_the_datas_order():
    fit = line(data := table(INDEXES["repeated"]))
    for folds in (data.g, data.g[COMPLETE]):
        assert_array_equal(make_folds(fit, 10, folds, None, None), pd.factorize(data.g[COMPLETE])[0])
    with pytest.raises(berm.DataError, match="repeats labels"):
        make_folds(fit, 10, data.g.sort_values(), None, None)


@pytest.mark.parametrize("name", ["reversed", "repeated", "levels"])
def test_factor_scores(name, tmp_path):
    rng, index = np.random.default_rng(1), INDEXES[name]
    items = pd.DataFrame(rng.normal(rng.normal(size=(COUNT, 1)), 0.5, (COUNT, 3)), columns=list("uvw"))
    items.iloc[2], items.iloc[0, 0] = np.nan, np.nan
    model, labelled = "f =~ u + v + w", items.set_axis(index)
    plain, scores = (berm.factor_scores(berm.cfa(model, data, "ML", missing="fiml")) for data in (items, labelled))
    assert_index_equal(scores.index, index[COMPLETE], exact=False)
    assert_array_equal(scores, plain)
    berm.cfa(model, labelled, keep="index", **BRIEF).save(tmp_path / "sem.nc")
    fit = berm.load(tmp_path / "sem.nc")
    for found in (
        berm.factor_scores(fit).index,
        berm.factor_scores(fit, False)["f"].columns,
        berm.loo(fit).pointwise.index,
    ):
        assert_index_equal(found, index[COMPLETE], exact=False)


def test_anova_residuals():
    data = table(INDEXES["reversed"])
    residuals = berm.anova_bf(data, "x", between="f").residuals().Estimate
    assert_index_equal(residuals.index, data.index[COMPLETE], exact=False)
    assert residuals.corr(data.x - data.groupby("f").x.transform("mean")) > 0.9
    means = berm.anova_bf(data, "y", within="f", subject="g").residuals()
    assert set(means.index) == {(g, f) for g in "abc" for f in ("lo", "hi")}
