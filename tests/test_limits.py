import tracemalloc

import numpy as np
import pandas as pd
import pytest
from dense import simulate
from hypothesis import given, settings
from hypothesis import strategies as st
from text_strategies import ANY_TEXT

from berm import BermError, bf, brm, hypothesis, model_matrix, posterior_predict, prior

ROWS = np.arange(200_000)
LARGE = pd.DataFrame({"y": np.sin(ROWS), "g": ROWS // 2, "f": ROWS % 90, "h": ROWS % 89})


@pytest.fixture(scope="module")
def fit():
    return brm("y ~ x + f", simulate(1), prior=prior("normal(0, 1)"), seed=1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: bf("y ~ " + "x + " * 10**5), "limit is 100,000"),
        (lambda fit: prior("normal(0, " + "1" * 10**6 + ")"), "limit is 100,000"),
        (lambda fit: hypothesis(fit, "(" * 5000 + "x" + ")" * 5000 + " > 0"), "more than 200"),
        (lambda fit: bf("y ~ " + "*".join(f"x{i}" for i in range(60))), "more than 5000 terms"),
        (lambda fit: bf("y ~ " + "+".join(f"x{i}" for i in range(6000))), "more than 5000 terms"),
        (lambda fit: brm("y ~ factor(f):factor(h) + poly(y + 1, 3):factor(f):factor(h)", LARGE), "10000 columns"),
        (lambda fit: brm("y ~ factor(f) * factor(h)", LARGE), "8,010 columns would take 13 GB"),
        (lambda fit: brm("y ~ (1 | g)", LARGE, iter=20_000), "40,000 draws of 100,003 parameters"),
        (lambda fit: brm("y ~ fcor(V)", LARGE, data2={"V": 1}), "up to 10,000 rows"),
        (lambda fit: fit.update(iter=10**12), "10,000,000 iterations"),
        (lambda fit: fit.update(chains=10**4, iter=10), "1,000 chains"),
        (lambda fit: posterior_predict(fit, pd.DataFrame({"x": np.zeros(300_000), "f": "a"})), "Pass ndraws="),
    ],
)
def test_the_refusal_comes_before_anything_large_is_made(fit, call, message):
    tracemalloc.start()
    try:
        with pytest.raises(BermError, match=message):
            call(fit)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


def test_a_sum_of_many_predictors_keeps_their_order():
    data = pd.DataFrame(np.random.default_rng(1).normal(size=(3, 600))).add_prefix("x")
    formula = f"x0 ~ {' + '.join(data.columns[1:300])} - x7 - 1 + {' + '.join(data.columns[300:])}"
    pd.testing.assert_frame_equal(model_matrix(formula, data), data.drop(columns=["x0", "x7"]))
    assert str(brm(formula, data, empty=True).update(". ~ . + x7", empty=True).spec.design.formula).endswith(
        "x599 + x7"
    )


@pytest.mark.filterwarnings("ignore::berm.BermWarning")
@settings(max_examples=300, derandomize=True, deadline=None)
@given(ANY_TEXT, st.sampled_from(["", " = 0", " > x", " < 0 & fb > 1"]))
def test_any_hypothesis_gives_a_row_or_a_berm_error(fit, text, ending):
    try:
        assert len(hypothesis(fit, text + ending).table) == 1
    except BermError as error:
        assert str(error)
