import numpy as np
import pandas as pd
import pytest
from anova_reference import DESIGNS, R, analyse, data, result

from berm.errors import DataError


@pytest.mark.parametrize("name", DESIGNS)
def test_f_tests_are_those_of_r(name):
    tests = result(name).classical
    assert list(tests.index) == list(result(name).effects.index)
    for term, expected in R["classical"][name].items():
        assert tests.loc[term, list(expected)].to_dict() == pytest.approx(expected, rel=1e-8), term


def test_f_tests_ignore_the_order_of_rows_and_the_units():
    frame = data("mixed_ancova").sample(frac=1, random_state=1)
    moved = analyse("mixed_ancova", frame.assign(y=frame["y"] * 1e-6 + 1, x=frame["x"] * 1e9))
    pd.testing.assert_frame_equal(moved.classical, result("mixed_ancova").classical, rtol=1e-6)


def test_only_terms_with_several_within_contrasts_get_a_sphericity_correction():
    assert list(result("within").classical["p_GG"].dropna().index) == ["U", "U:V"]
    assert "p_GG" not in repr(result("between").summary(classical=True))


@pytest.mark.filterwarnings("ignore::berm.errors.BermWarning")
def test_incomplete_subjects_are_left_out_and_the_summary_says_so():
    frame = data("mixed")
    partial = analyse("mixed", frame.drop(index=0))
    pd.testing.assert_frame_equal(partial.classical, analyse("mixed", frame[frame["s"] != "s01"]).classical)
    assert "the 20 subjects with every cell; Bayes factors use all 21" in repr(partial.summary(classical=True))


@pytest.mark.filterwarnings("ignore::berm.errors.BermWarning")
def test_a_group_without_complete_subjects_is_refused():
    partial = analyse("mixed", data("mixed").drop(index=[0, 4, 8, 9, 13]))
    with pytest.raises(DataError, match="16 subjects with every cell cannot support F tests"):
        partial.summary(classical=True)


def test_a_stratum_without_error_variance_has_no_f():
    frame = data("mixed")
    tests = analyse("mixed", frame.assign(y=frame["y"] - frame.groupby("s")["y"].transform("mean"))).classical
    assert np.isnan(tests.loc["A", "F"])
    assert tests.loc["U", "F"] == pytest.approx(R["classical"]["mixed"]["U"]["F"])
