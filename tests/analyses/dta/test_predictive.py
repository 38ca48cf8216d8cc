import numpy as np
import pytest
from dta_results import TESTS, drawn, five_studies, simulated_new_studies, two_tests
from hypothesis import given, settings
from hypothesis import strategies as st
from legibility import assert_legible, labels

from berm import predictive_values
from berm.errors import BermError

SCREENING = {"prevalence": 0.01, "sensitivity": 0.99, "specificity": 0.95}
PROBS = [0.5, 0.025, 0.975]


def by_odds(sensitivity, specificity, prevalence):
    odds = prevalence / (1 - prevalence)
    positive, negative = odds * sensitivity / (1 - specificity), odds * (1 - sensitivity) / specificity
    return positive / (1 + positive), 1 / (1 + negative)


def test_a_rare_condition_makes_most_positives_false():
    values = predictive_values(**SCREENING)
    assert values.table.iloc[0].to_dict() == pytest.approx({"prevalence": 0.01, "PPV": 1 / 6, "NPV": 9405 / 9406})
    assert values.frequencies.iloc[0, 1:].to_dict() == pytest.approx({"TP": 99, "FP": 495, "FN": 1, "TN": 9405})
    assert "PPV 16.67%, NPV 99.99%" in repr(values) and "Of 10,000 people" in repr(values)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(*[st.floats(0.001, 0.999)] * 3, st.integers(1, 10**6))
def test_values_follow_the_odds_form_and_the_printed_people_add_up(sensitivity, specificity, prevalence, population):
    values = predictive_values(
        prevalence=prevalence, sensitivity=sensitivity, specificity=specificity, population=population
    )
    assert list(values.table.loc[0, ["PPV", "NPV"]]) == pytest.approx(by_odds(sensitivity, specificity, prevalence))
    people = values.page()[1][0].table.map(lambda cell: 0 if cell == "<1" else int(cell.replace(",", ""))).to_numpy()
    assert people[2, 2] == people[:2, :2].sum() == population and people.min() >= 0
    assert people[:2, :2].ravel() == pytest.approx(values.frequencies.iloc[0, 1:].to_numpy(), abs=1.001)


def test_near_certainty_is_not_printed_as_certainty():
    text = repr(predictive_values(prevalence=1e-5, sensitivity=0.99, specificity=0.95, population=1000))
    assert "NPV 99.99999%" in text and "<1" in text


def test_a_test_that_is_never_positive_has_no_ppv():
    values = predictive_values(prevalence=0.2, sensitivity=0, specificity=1)
    assert np.isnan(values.table["PPV"][0]) and "PPV undefined, NPV 80.00%" in repr(values)


def test_bayes_rule_is_applied_to_each_draw():
    draws = five_studies().draws
    table = predictive_values(five_studies(), prevalence=[0.02, 0.3], prob=0.8).table
    for _, row in table.iterrows():
        expected = by_odds(draws["sensitivity"], draws["specificity"], row["prevalence"])
        assert row.to_numpy()[1:] == pytest.approx(np.quantile(expected, [0.5, 0.1, 0.9], axis=1).T.ravel())


def test_intervals_for_a_new_study_cover_simulated_ones():
    row = predictive_values(five_studies(), prevalence=0.1, new_study=True).table.iloc[0]
    simulated = by_odds(*simulated_new_studies(five_studies().draws, seed=3), 0.1)
    for name, values in zip(("PPV", "NPV"), simulated, strict=True):
        below = [(values < row[name + end]).mean() for end in ("", ".lower", ".upper")]
        assert below == pytest.approx(PROBS, abs=0.01)


def test_each_test_has_its_rows_and_at_sets_covariates():
    values = predictive_values(two_tests(), prevalence=[0.1, 0.2])
    assert list(values.table["group"]) == list(values.frequencies["group"]) == list(np.repeat(TESTS, 2))
    assert "At year = 2002, its mean" in repr(values)
    at = {"kind": "new", "year": 2004}
    draws, values = two_tests().at(at), predictive_values(two_tests(), prevalence=0.1, at=at)
    assert values.table["PPV"][0] == pytest.approx(by_odds(draws["sensitivity"], draws["specificity"], 0.1)[0].median())
    assert "year = 2004" in repr(values) and "its mean" not in repr(values)


def test_the_plot_follows_bayes_rule():
    figure = predictive_values(**SCREENING).plot()
    for i, axes in enumerate(figure.axes):
        for gid in ("curve", "given"):
            x, y = drawn(axes, gid)[0].get_data()
            assert y == pytest.approx(by_odds(0.99, 0.95, x)[i])
    assert_legible(figure)


def test_the_plot_names_the_tests():
    figure = predictive_values(two_tests(), prevalence=0.1).plot()
    assert {*TESTS, "95% credible interval"} <= {text.get_text() for text in labels(figure)}
    assert_legible(figure)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sensitivity": 99}, "sensitivity must be given as a proportion"),
        ({"specificity": np.nan}, "specificity must be given as a proportion"),
        ({"specificity": [0.9, 0.8]}, "one number each"),
        ({"specificity": None}, "both sensitivity= and specificity="),
        ({"prevalence": 1}, "write 1% as 0.01"),
        ({"prevalence": []}, "prevalence must be"),
        ({"prevalence": "1%"}, "prevalence must be numbers"),
        ({"population": 0}, "population must be"),
        ({"new_study": True}, "need a result"),
        ({"result": 0.99}, "needs a result of dta"),
        ({"prob": 95}, "prob must"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(BermError, match=message):
        predictive_values(**SCREENING | change)


def test_a_result_and_numbers_together_are_refused():
    with pytest.raises(BermError, match="not both"):
        predictive_values(five_studies(), **SCREENING)
