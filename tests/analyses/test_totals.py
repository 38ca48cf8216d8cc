import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from berm import BermWarning, DataError, dta, escalc
from berm.analyses.dta.tables import CELLS, read_tables

ASH, BIRCH, CEDAR, ELM = np.array([[3, 20, 5, 21], [8, 45, 12, 44], [2, 31, 9, 30], [11, 72, 13, 70]])
TRIALS = [("Ash", ASH), ("Birch", BIRCH), ("Cedar", CEDAR), ("Elm", ELM)]
ALL, FIRST, LAST = ASH + BIRCH + CEDAR + ELM, ASH + BIRCH, CEDAR + ELM
SIZES, EVENTS = np.array([np.nan, 1] * 2), np.array([1, np.nan] * 2)
LABELLED = [
    [("Total", ALL), *TRIALS],
    [*TRIALS, (" TOTAL:", ALL)],
    [*TRIALS[:1], ("Overall", ALL), *TRIALS[1:]],
    [*TRIALS[:2], ("Subtotal (95% CI)", FIRST), *TRIALS[2:], ("Subtotal (95% CI)", LAST), ("Total (95% CI)", ALL)],
    [("All studies", ALL), ("Subtotal", ASH), TRIALS[0], ("Subtotal", ALL - ASH), *TRIALS[1:]],
    [*TRIALS, ("Total (95% CI)", ALL * SIZES), ("Total events", ALL * EVENTS)],
    [*TRIALS, ("合计", ALL)],
]
DOUBTFUL = [
    [("Mortality", ALL), *TRIALS],
    [*TRIALS, (None, ALL)],
    [*TRIALS[:3], ("Death", ALL), TRIALS[3]],
    [("Mortality", ALL), ("Adults", FIRST), *TRIALS[:2], ("Children", LAST), *TRIALS[2:]],
    [*TRIALS[:2], ("Adults", FIRST), *TRIALS[2:], ("Children", LAST), ("Total", ALL)],
    [*TRIALS[:2], ("Adults total", FIRST), *TRIALS[2:]],
    [*TRIALS[:3], ("Total", ALL)],
]


def table(rows, label="study"):
    names, counts = zip(*rows, strict=True)
    return pd.DataFrame(np.array(counts), columns=list(CELLS)).assign(**{label: names})


def odds_ratios(data, **options):
    return escalc("OR", data, ai="TP", n1i="FP", ci="FN", n2i="TN", **options)


def differences(data):
    return escalc("MD", data, m1i=np.arange(len(data)) ** 2, m2i=0, sd1i=1, sd2i=1, n1i="FP", n2i="TN")


def tables(data, study="study"):
    return read_tables(data, dict(zip(CELLS, CELLS, strict=True)), study, None, []).counts


@pytest.mark.parametrize("label", ["study", "Name", "Ref"])
@pytest.mark.parametrize("rows", LABELLED)
def test_a_labelled_total_is_no_study(rows, label):
    with pytest.warns(BermWarning, match="Totals of other rows are left out"):
        effects, counts = odds_ratios(table(rows, label)).yi, tables(table(rows, label), label)
    a, n1, c, n2 = np.array([ASH, BIRCH, CEDAR, ELM]).T
    np.testing.assert_allclose(effects.dropna(), np.log(a / (n1 - a) / c * (n2 - c)))
    pd.testing.assert_frame_equal(counts, tables(table(TRIALS)))


@pytest.mark.parametrize("analysis", [odds_ratios, differences, dta])
@pytest.mark.parametrize("rows", DOUBTFUL)
def test_a_possible_total_is_refused(rows, analysis):
    with pytest.raises(DataError, match="are those of a total of other rows"):
        analysis(table(rows))


def test_the_check_can_be_turned_off():
    assert odds_ratios(table(DOUBTFUL[0]), check_totals=False).yi.notna().all()


def test_numbered_studies_keep_their_rows():
    with pytest.warns(BermWarning, match="row 1"):
        assert list(tables(table(LABELLED[0]), None).study) == ["2", "3", "4", "5"]


def test_two_studies_and_their_total_are_told_from_three_studies_by_the_means():
    columns = {"m2i": [1, 2, 1.5], "sd1i": 1, "sd2i": 1, "n1i": [20, 20, 40], "n2i": [20, 20, 40]}
    assert escalc("SMD", {"study": list("ABC")}, m1i=[3, 5, 4.6], **columns).yi.notna().all()
    with pytest.raises(DataError, match="C in row 3"):
        escalc("SMD", {"study": list("ABC")}, m1i=[3, 5, 4], **columns)


def test_studies_that_only_look_like_totals_stay():
    names = ["TOTAL 2015", "Sum (2010)", "Summers", "Allen"]
    data = table(zip(names, [ASH, ASH, CEDAR, ELM], strict=True)).assign(scale=["Total", "Pain", "Total", "Mood"])
    assert odds_ratios(data).yi.notna().all()
    assert escalc("ZCOR", {"row": range(6)}, ri=0.3, ni=[40, 20, 20, 30, 30, 50]).yi.notna().all()


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(*[st.integers(1, 50), st.integers(51, 900)] * 2), min_size=2, max_size=9), st.integers(0, 9))
def test_a_sum_is_found_wherever_it_stands(counts, place):
    rows = [(f"Trial {i}", row) for i, row in enumerate(counts)]
    rows.insert(place, ("Deaths", np.sum(counts, axis=0)))
    with pytest.raises(DataError, match="Deaths"):
        odds_ratios(table(rows))
