"""Where data, factors and names go wrong."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from text_strategies import ANY_TEXT, EXPRESSIONS

import berm
from berm import BermWarning, DataError, brm, model_matrix, prior
from berm.design.expressions import Evaluator
from berm.design.matrix import fill

pytestmark = pytest.mark.filterwarnings("error")
ODD_LEVELS = ["base", "no cue", "nocue", "A+", "AP", "<5"]


def table(**columns):
    rng = np.random.default_rng(1)
    data = {"y": rng.normal(size=24), "x": rng.normal(size=24), "z": rng.uniform(1, 2, 24), "l": np.arange(24) % 5 > 1}
    data |= {"a": np.tile(["u", "v", "w"], 8), "g": np.repeat([10, 2, 33, 4], 6)}
    return pd.DataFrame(data).assign(**columns)


def with_cell(column, row, value):
    data = table(s=0.5).astype({column: object if isinstance(value, str) else float})
    data.loc[row, column] = value
    return data


def odd_table():
    return table(f=pd.Categorical(ODD_LEVELS * 4, ODD_LEVELS), q=pd.Categorical([0] * 12 + [1] * 12), q1=table().x)


def spec_of(formula, data, **arguments):
    return brm(formula, data, empty=True, **arguments).spec


def test_one_new_row_gets_the_levels_codings_and_bases_of_the_fit():
    formula = "y ~ a + scale(x) + poly(z, 2) + bs(x, df = 4) + I(z - mean(z)) + relevel(factor(g), '33')"
    design = spec_of(formula, table(), contrasts={"a": "contr.sum"}).design
    evaluator = Evaluator(table().iloc[[5]], design.state)
    values = {variable: evaluator.value(variable) for variable in design.formula.variables}
    row = fill(design.predictors[0].layout, values, design.codings, 1)
    assert row[0, 1:3].tolist() == [-1, -1]
    np.testing.assert_allclose(row, design.x[[5]])


def test_a_named_coding_is_rebuilt_when_a_level_loses_its_rows():
    data = table(y=lambda d: d.y.mask(d.a == "v"))
    with pytest.warns(BermWarning) as notices:
        x = model_matrix("y ~ a", data, contrasts={"a": "contr.sum"})
    assert x["a1"].tolist() == [1, -1] * 8
    assert "no complete row for v, so contr.sum is built on u, w" in str(notices[-1].message)


def test_a_matrix_is_refused_when_a_level_loses_its_rows():
    data = table(y=lambda d: d.y.mask(d.a == "v"))
    with pytest.warns(BermWarning), pytest.raises(DataError, match=r"has 3 rows.*: u, w"):
        model_matrix("y ~ a", data, contrasts={"a": [[1, 0], [0, 1], [-1, -1]]})


@pytest.mark.parametrize("contrasts", [None, {"a": "contr.sdif"}, {"a": [[1, 0], [0, 1], [-1, -1]]}])
@pytest.mark.parametrize("ordered", [False, True])
def test_an_unused_level_changes_nothing(contrasts, ordered):
    plain, padded = (
        spec_of("y ~ a + (1 | a)", table(a=pd.Categorical(table().a, list(levels), ordered)), contrasts=contrasts)
        for levels in ("wuv", "_wu-v")
    )
    np.testing.assert_array_equal(plain.design.x, padded.design.x)
    assert plain.coefficients == padded.coefficients
    assert plain.design.groupings[0].levels == padded.design.groupings[0].levels == ("w", "u", "v")


def test_integer_ids_and_factors_are_categories_in_numeric_order():
    design = spec_of("y ~ factor(g) + (1 | g)", table()).design
    assert design.groupings[0].levels == ("2", "4", "10", "33")
    assert design.columns == ("Intercept", "factorg4", "factorg10", "factorg33")


def test_names_that_would_merge_stay_distinct_and_take_priors():
    x = model_matrix("y ~ q + q1 + f", odd_table())
    assert list(x) == ["Intercept", "q_1", "q1", "f_no_cue", "f_nocue", "f_AP", "f_AP_2", "f<5"]
    assert x["q1"].equals(odd_table().q1)
    assert x["f_no_cue"].tolist() == (odd_table().f == "no cue").tolist()
    priors = [prior(f"normal({i}, 1)", coef=name) for i, name in enumerate(x.columns[1:])]
    distributions = spec_of("y ~ q + q1 + f", odd_table(), prior=priors).distributions
    assert [distributions[f"b_{name}"].parameters[0] for name in x.columns[1:]] == list(range(7))


def test_odd_names_are_usable_in_hypotheses():
    fit = brm("y ~ q + q1 + f", odd_table(), prior=prior("normal(0, 1)"), seed=1, silent=2)
    names, draws = fit.spec.design.columns[1:], berm.as_draws_df(fit)
    estimates = berm.hypothesis(fit, [f"{name} < 0" for name in names]).table["Estimate"]
    np.testing.assert_allclose(estimates, [draws[f"b_{name}"].mean() for name in names])


def test_non_ascii_and_backticked_columns_give_the_same_numbers():
    renamed = table().rename(columns={"x": "größe", "a": "组别", "z": "my var"})
    x = model_matrix("y ~ größe * 组别 + log(`my var`)", renamed)
    np.testing.assert_array_equal(x, model_matrix("y ~ x * a + log(z)", table()))
    assert list(x)[1:5] == ["größe", "组别v", "组别w", "logmyvar"]


def test_missing_values_drop_rows_only_in_columns_that_are_used():
    data = with_cell("z", 3, np.nan)
    assert len(model_matrix("y ~ x", data)) == 24
    with pytest.warns(BermWarning, match=r"left out: row 4 \(counting from 1\)"):
        assert 3 not in model_matrix("y ~ z", data).index


@pytest.mark.parametrize("dtypes", [{"x": "Float64", "g": "Int64", "l": "boolean", "a": "string"}, object])
def test_nullable_and_object_columns_are_read_like_plain_ones(dtypes):
    plain, other = table(), table().astype(dtypes)
    for row, name in enumerate("xgla"):
        other.loc[row, name] = None
    with pytest.warns(BermWarning, match="rows 1, 2, 3, 4"):
        x = model_matrix("y ~ x + g + l + a", other)
    pd.testing.assert_frame_equal(x, model_matrix("y ~ x + g + l + a", plain).iloc[4:])


def test_uncorrelated_factor_slopes_have_three_sds_and_no_correlation():
    spec = spec_of("y ~ (a || g)", table())
    assert spec.sds == ("sd_g__Intercept", "sd_g__av", "sd_g__aw")
    assert spec.cors == ()


def test_nesting_makes_only_the_combinations_that_occur():
    data = {"y": [1, 2, 3, 4], "a": list("pppq"), "b": list("rrst"), "c": [1, 2, 1, 1]}
    levels = {grouping.name: grouping.levels for grouping in spec_of("y ~ (1 | a/b/c)", data).design.groupings}
    assert levels == {"a": ("p", "q"), "a:b": ("p_r", "p_s", "q_t"), "a:b:c": ("p_r_1", "p_r_2", "p_s_1", "q_t_1")}


def test_combinations_that_are_spelled_alike_stay_two_groups():
    design = spec_of("y ~ (1 | a:b)", {"y": [1, 2], "a": ["1_2", "1"], "b": ["3", "2_3"]}).design
    assert [design.groupings[0].levels[code] for code in design.codes[0]] == ["1_2:3", "1:2_3"]


def test_the_equal_prior_coding_treats_all_levels_alike():
    coding = model_matrix("y ~ factor(g)", table(), contrasts={"g": "contr.equalprior"}).to_numpy()[::6, 1:]
    np.testing.assert_allclose(coding @ coding.T, np.eye(4) - 1 / 4, atol=1e-15)


def test_a_labelled_contrast_matrix_is_matched_by_level():
    contrast = pd.DataFrame({"lin": [1, -1, 0], "quad": [1, 1, -2]}, index=["w", "u", "v"])
    assert model_matrix("y ~ a", table(), contrasts={"a": contrast})["alin"].tolist() == [-1, 0, 1] * 8


@pytest.mark.parametrize(
    ("contrasts", "cause"),
    [
        ({"A": "contr.sum"}, "Did you mean 'a'"),
        ({"x": "contr.sum"}, "write factor(x)"),
        ({"a": "contr.summ"}, "Did you mean 'contr.sum'"),
        ({"a": [[1, 2], [0, 0], [-1, -2]]}, "independent"),
        ({"a": [1, 1, 1]}, "independent"),
        ({"a": 3}, "a name such as"),
        ("contr.sum", "must map factors"),
    ],
)
def test_a_wrong_contrast_names_the_cause(contrasts, cause):
    with pytest.raises(DataError, match=re.escape(cause)):
        model_matrix("y ~ a + x", table(), contrasts=contrasts)


@pytest.mark.parametrize(
    ("formula", "data", "cause"),
    [
        ("y ~ X", table(), "no column 'X'. Did you mean 'x'?"),
        ("y ~ (1 | subj)", table(), "no column 'subj'"),
        ("y ~ x", with_cell("x", 6, "n/a"), "'x' should hold numbers, but has 'n/a' in row 7"),
        ("y ~ x", with_cell("y", 6, "1,5"), "'y' should hold numbers, but has '1,5' in row 7"),
        ("y ~ g", with_cell("g", 0, "?"), "'g' should hold numbers, but has '?' in row 1"),
        ("y ~ x", {"y": [1, 2, 3], "x": ["1.5", "2.5", "-"]}, "has '-' in row 3"),
        ("y ~ x", table().astype({"x": str}), "write as.numeric(x)"),
        ("y ~ x", with_cell("x", 2, np.inf), "'x' is infinite or undefined in row 3"),
        ("y ~ x", with_cell("y", 2, -np.inf), "'y' is infinite or undefined in row 3"),
        ("y ~ scale(x)", with_cell("x", 2, np.inf), "infinite values"),
        ("y ~ log(z)", with_cell("z", 2, -1), "'log(z)' is infinite or undefined in row 3"),
        ("y ~ factor(a, levels = c('u', 'v'))", table(), "undefined in rows 3, 6"),
        ("y ~ x", table().iloc[:0], "no rows"),
        ("y ~ x", pd.DataFrame(), "no rows"),
        ("y ~ x", table(x=np.nan), "No row is complete"),
        ("y ~ x", table().rename(columns={"z": "x"}), "more than one column named 'x'"),
        ("y ~ x", table(x=pd.Timestamp("2020-01-01")), "dates or times"),
        ("y ~ x", table(x=[[1]] * 24), "lists"),
        ("y ~ x", {"y": [1, 2], "x": [1]}, "do not form a table"),
        ("y ~ x", [1, 2], "not list"),
        ("y ~ a", table(a="u"), "only one level"),
        ("y ~ scale(x)", table(x=3.0), "constant"),
        ("y ~ poly(g, 4)", table(), "more than 4 distinct values"),
        ("y ~ factor(y + 1)", {"y": range(10_001)}, "use a group term"),
    ],
)
def test_bad_data_are_refused_with_the_cause(formula, data, cause):
    with pytest.raises(DataError, match=re.escape(cause)):
        brm(formula, data)


@pytest.mark.parametrize("cell", ["U", "u.", "\uff55", "u\u200b"])
def test_levels_that_look_misspelled_are_refused_unless_declared(cell):
    data = with_cell("a", 0, cell)
    with pytest.raises(DataError, match="which differ only in case"):
        model_matrix("y ~ a", data)
    assert model_matrix("y ~ a", data.astype({"a": "category"})).shape[1] == 4


def test_lognormal_needs_a_positive_response():
    with pytest.raises(DataError, match=r"positive, but 'z' is 0 in row 2 "):
        brm("z ~ x", with_cell("z", 1, 0), "lognormal")


def test_a_variance_in_se_gets_a_warning_with_the_cure():
    with pytest.warns(BermWarning, match=re.escape("'vi' looks like a variance. If so, use se(sqrt(vi))")):
        spec_of("y | se(vi) ~ 1", table(vi=0.04))
    np.testing.assert_allclose(spec_of("y | se(sqrt(vi)) ~ 1", table(vi=0.04)).design.se, 0.2)


def test_unusable_standard_errors_are_named():
    with pytest.raises(DataError, match=re.escape("is 0.0, nan, -0.1 in rows 2, 3, 4")):
        brm("y | se(s) ~ 1", {"y": [1, 2, 3, 4], "s": [0.2, 0, None, -0.1]})


def test_se_has_no_sigma_unless_asked():
    for formula, expected in (("y | se(z) ~ 1", False), ("y | se(z, sigma = TRUE) ~ 1", True)):
        assert ("sigma" in spec_of(formula, table()).distributions) is expected
        assert ("sigma" in set(berm.get_prior(formula, table())["class"])) is expected


def test_the_users_frame_and_the_model_do_not_change_each_other():
    data = with_cell("x", 0, np.nan).assign(a=lambda d: pd.Categorical(d.a, list("_wvu")))
    data = data.set_axis(["same"] * 24).rename(columns={"l": 7})
    before = data.copy(deep=True)
    with pytest.warns(BermWarning):
        design = spec_of("y ~ 0 + Intercept + scale(x) * a + (1 | g:a)", data, contrasts={"a": "contr.sum"}).design
    pd.testing.assert_frame_equal(data, before)
    assert not data.attrs
    data.iloc[:, 0] = 0.0
    assert design.data["y"].tolist() == design.y.tolist() == before["y"].tolist()[1:]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(EXPRESSIONS | ANY_TEXT)
def test_any_text_gives_a_finite_design_or_a_berm_error(text):
    data = table()
    warnings.simplefilter("ignore", BermWarning)
    for formula in (f"y ~ {text}", f"y ~ I({text})", f"{text} ~ z", f"y | se({text}) ~ 1"):
        try:
            x = model_matrix(formula, data)
        except berm.BermError:
            continue
        assert x.columns.is_unique
        assert np.isfinite(x.to_numpy()).all()
