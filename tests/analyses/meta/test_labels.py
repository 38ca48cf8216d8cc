import numpy as np
import pandas as pd
import pytest
from made_fits import made_fit

from berm import cumul, forest

DATA = pd.DataFrame(
    {
        "study": ["A", "B", "A", "B", "C", "A"],
        "effect": [2, 7, 1, 3, 4, 10],
        "y": [0.11, 0.22, 0.33, 0.44, 0.55, 0.66],
        "s": 0.1,
    }
)
BY_ID = ["A (2)", "B (7)", "A (1)", "B (3)", "C (4)", "A (10)"]
BY_ROW = ["A (row 1)", "B (row 2)", "A (row 3)", "B (row 4)", "C", "A (row 6)"]


@pytest.mark.parametrize(
    ("terms", "study", "labels"),
    [
        ("(1 | study/effect)", None, BY_ID),
        ("(1 | effect) + (1 | study)", None, BY_ID),
        ("(1 | effect)", "study", BY_ID),
        ("(1 | study)", None, BY_ROW),
        ("1", "study", BY_ROW),
    ],
)
def test_each_effect_is_drawn_beside_its_own_id(terms, study, labels):
    figure = forest(made_fit(f"y | se(s) ~ {terms}", DATA), study=study)
    figure.draw_without_rendering()
    texts = [text for axes in figure.axes for text in axes.texts] + figure.texts

    def height(start):
        return [text.get_window_extent().y0 for text in texts if text.get_text().startswith(start)]

    for label, y in zip(labels, DATA.y, strict=True):
        assert np.isclose(height(label)[0], height(f"{y:.2f}"), atol=5).any()


def test_an_order_is_matched_by_index_and_numerals_are_numbers():
    data = DATA.iloc[[4, 1, 0]].assign(month=["10", "9", "11"])
    fit = made_fit("y | se(s) ~ 1", data)
    for order in ("month", data.month.sort_index().rename(None)):
        assert list(cumul(fit, order, "study").table.loc["b_Intercept"].index) == ["B (9)", "C (10)", "A (11)"]
