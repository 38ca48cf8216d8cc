from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from anova_data import experiment

from berm import BermError, BermWarning, DataError, PriorError, UnsupportedError, anova_bf, prior_sensitivity, report
from berm.analyses.anova.reading import read_design

DATA = experiment(1, 8, (2, 3), (2,))
MIXED = {"dv": "y", "between": "G", "within": ["A", "B"], "covariates": None, "subject": "subject"}


def test_numbers_are_categories():
    design = read_design(DATA, **MIXED)
    assert design.levels("B") == ("0", "1", "2")
    assert design.columns(("A", "B")).shape == (48, 2)


def test_trials_are_averaged_and_the_result_says_so():
    trials = pd.concat([DATA.assign(y=DATA.y + shift) for shift in (-1, 0.25, 0.75)])
    design = read_design(trials, **MIXED)
    np.testing.assert_allclose(design.y, DATA.y)
    assert "(3 trials each)" in design.notes[0]


def test_the_wide_layout_is_the_long_one_and_keeps_a_person_with_a_gap():
    wide = DATA.pivot(index=["subject", "G"], columns=["A", "B"], values="y")
    wide = wide.set_axis([f"a{a}b{b}" for a, b in wide.columns], axis=1).reset_index()
    wide.loc[2, "a0b1"] = np.nan
    with pytest.warns(BermWarning, match="row 3 "):
        design = read_design(wide, list(wide.columns[2:]), "G", {"A": [0, 1], "B": [0, 1, 2]}, None, None)
    long = read_design(DATA.drop(13), **MIXED)
    np.testing.assert_array_equal(design.y, long.y)
    np.testing.assert_array_equal(design.participants, long.participants)
    np.testing.assert_array_equal(design.columns(design.factors), long.columns(long.factors))


def wide_table(*columns):
    return pd.DataFrame(np.random.default_rng(1).normal(size=(6, len(columns))), columns=list(columns))


def test_the_result_says_which_column_became_which_cell():
    columns = ["x_1", "x_2", "y_1", "y_2"]  # the digits could be either factor's, so they are not checked
    design = read_design(wide_table(*columns), columns, None, {"A": [1, 2], "B": [1, 2]}, None, None)
    assert design.notes == ("The columns were read as (A, B): x_1 = (1, 1), x_2 = (1, 2), y_1 = (2, 1), y_2 = (2, 2).",)


@pytest.mark.parametrize(
    ("columns", "within"),
    [
        (["Post", "Pre"], {"time": ["pre", "post"]}),
        (["l1", "r1", "l2", "r2"], {"side": ["l", "r"], "load": [1, 2]}),
    ],
)
def test_columns_in_another_order_than_their_names_say_are_refused(columns, within):
    with pytest.raises(BermError, match="but its name says"):
        anova_bf(wide_table(*columns), columns, within=within)


def test_columns_may_be_named_by_numbers():
    table = wide_table(0, 1, 2)
    design = read_design(table, [0, 1, 2], None, "time", None, None)
    np.testing.assert_array_equal(design.y, table.to_numpy().ravel())


def test_a_factor_named_like_an_unused_kind_of_prior_has_its_scale_varied():
    people = DATA.groupby("subject").first()
    curves = [
        prior_sensitivity(anova_bf(people.rename(columns={"G": name}), "y", name, seed=1), widths=[0.1, 2], vary=name)
        for name in ("G", "random")
    ]
    np.testing.assert_allclose(*(curve.table["log_BF10"] for curve in curves))


def test_the_report_gives_the_version_and_each_bayes_factor_once():
    text = report(anova_bf(DATA.groupby("subject").first(), "y", "G", seed=1), figures=False).markdown
    assert f"berm (Version {version('berm')})" in text
    assert "| Term | Mean | SD | 95% CrI |" in text
    assert "(over matched models" not in text


@pytest.mark.parametrize(
    ("data", "changes", "error", "message"),
    [
        (DATA[(DATA.A == 0) | (DATA.B < 2)], {}, DataError, r"empty cells: \(G = 0, A = 1, B = 2\).*merge"),
        (DATA.assign(subject=DATA.subject // 2), {}, DataError, "subject 0, 1, 2, 3 is in several of its groups"),
        (DATA.assign(y=3.0), {}, DataError, "'y' is 3 in every row"),
        (DATA.assign(y=DATA.B + DATA.x), {}, DataError, "exact function"),
        (DATA.assign(y=DATA.y.where(DATA.index != 5, np.inf)), {}, DataError, "row 6"),
        (DATA.assign(G="a"), {}, DataError, "only one level"),
        (DATA, {"between": None, "within": ["A", "G"]}, DataError, "'G' does not vary within"),
        (DATA.assign(z=2 * DATA.x), {"covariates": ["x", "z"]}, DataError, "collinear: x, z"),
        (DATA, {"subject": None}, BermError, "need subject="),
        (DATA, {"between": "A"}, BermError, "named twice"),
        (DATA, {"dv": ["y", "x"]}, BermError, "make 2 cells"),
        (DATA, {"dv": "Y"}, DataError, "Did you mean 'y'"),
        (DATA, {"null": "A:C"}, BermError, "not a term"),
        (DATA, {"null": "B:A:G"}, BermError, "no model to compare"),
        (DATA, {"r_fixed": 0}, PriorError, "r_fixed, the prior's width"),
        (DATA, {"r_random": "0.5"}, BermError, "r_random must be a finite number"),
        (DATA, {"r_terms": [1]}, BermError, "maps terms"),
        (DATA, {"error": [0.01, 0.02]}, BermError, "error must be"),
        (DATA, {"dv": DATA.y}, BermError, "dv= takes names"),
        (DATA, {"dv": {"y", "x"}}, BermError, "a set has no order"),
        (DATA, {"subject": ["subject", "x"]}, BermError, "takes one column"),
        (DATA, {"dv": ["y", "x"], "within": {"T": 2}}, BermError, "make 2 cells"),
        (DATA, {"dv": ["y", "x"], "within": {"T": {"a", "b"}}}, BermError, "make 2 cells"),
        (DATA, {"between": "x"}, DataError, "own level of 'x'.*covariates="),
        (DATA.assign(**{"A:B": DATA.x}), {"covariates": "A:B"}, DataError, "Rename the column 'A:B'"),
        (DATA.assign(**{"A:B": DATA.G}), {"between": "A:B"}, DataError, "Rename the column 'A:B'"),
        (DATA.assign(Intercept=DATA.x), {"covariates": "Intercept"}, DataError, "Rename the column 'Intercept'"),
        (
            experiment(1, 8, (2, 2, 2, 2), (2,)),
            {"within": list("ABCD")},
            UnsupportedError,
            "limit of 1,000 models.*null=",
        ),
    ],
)
def test_errors_name_the_cause(data, changes, error, message):
    with pytest.raises(error, match=message):
        anova_bf(data, **MIXED | changes)
