import numpy as np
import pandas as pd
import pytest
from anova_data import experiment

from berm import BermError, BermWarning, DataError, PriorError, UnsupportedError, anova_bf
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
        (DATA, {"r_fixed": 0}, PriorError, "between"),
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
