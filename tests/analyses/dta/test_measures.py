"""Conversions and measures, against their definitions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

from berm.analyses.dta import measures

BIVARIATE = st.fixed_dictionaries(
    {
        "logit_sensitivity": st.floats(-2, 4),
        "logit_specificity": st.floats(-2, 4),
        "sd_sensitivity": st.floats(0.3, 2),
        "sd_specificity": st.floats(0.3, 2),
        "cor": st.floats(-0.99, 0.99),
    }
)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(BIVARIATE)
def test_the_hsroc_terms_give_the_same_studies_and_a_curve_through_the_summary_point(bivariate):
    hsroc = measures.hsroc_terms(bivariate)
    assert measures.bivariate_terms(hsroc) == pytest.approx(bivariate, abs=1e-9)
    scale = np.exp(hsroc["shape"] / 2)
    loadings = np.array([[1 / scale, 0.5 / scale], [-scale, 0.5 * scale]]) * [
        hsroc["sd_threshold"],
        hsroc["sd_accuracy"],
    ]
    a, b, cor = (bivariate[name] for name in ("sd_sensitivity", "sd_specificity", "cor"))
    np.testing.assert_allclose(loadings @ loadings.T, [[a * a, a * b * cor], [a * b * cor, b * b]], atol=1e-9)
    point = measures.summary_point(bivariate)
    assert measures.sroc(hsroc["accuracy"], hsroc["shape"], 1 - point["specificity"]) == pytest.approx(
        point["sensitivity"]
    )
    area = integrate.quad(lambda x: measures.sroc(hsroc["accuracy"], hsroc["shape"], x)[0], 0, 1)[0]
    assert measures.auc(hsroc["accuracy"], hsroc["shape"]) == pytest.approx(area, abs=1e-5)


def test_a_symmetric_curves_area_and_the_ratios_have_closed_forms():
    point = measures.summary_point({"logit_sensitivity": special.logit(0.9), "logit_specificity": special.logit(0.8)})
    assert point == pytest.approx({"sensitivity": 0.9, "specificity": 0.8, "LR+": 4.5, "LR-": 0.125, "DOR": 36})
    assert measures.auc(np.log(36), 0.0) == pytest.approx(36 / 35**2 * (35 - np.log(36)))


def test_i_squared_sets_the_between_study_variance_against_the_expected_sampling_variance():
    terms = {
        "logit_sensitivity": 1.5,
        "logit_specificity": -0.4,
        "sd_sensitivity": 0.8,
        "sd_specificity": 0.3,
        "cor": -0.6,
    }
    result = measures.i_squared(terms, {"sensitivity": np.array([20, 0, 60]), "specificity": np.array([50, 50, 50])})

    def within(mean, sd, people):
        return stats.norm(mean, sd).expect(lambda x: 1 / (people * special.expit(x) * special.expit(-x)), lb=-12, ub=12)

    first, second = within(1.5, 0.8, 30), within(-0.4, 0.3, 50)
    between = 0.8 * 0.3 * 0.8  # the root of the covariance's determinant
    want = [0.64 / (0.64 + first), 0.09 / (0.09 + second), between / (between + np.sqrt(first * second))]
    assert list(result.values()) == pytest.approx(want)
