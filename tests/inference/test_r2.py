import numpy as np
import pytest
from made_fits import made_fit, rows

from berm import DataError, bayes_R2


def test_least_squares_coefficients_give_the_squared_correlation():
    data = rows(2500)  # enough for several chunks
    data["y"] += data["x"]
    fit = made_fit("y ~ x", data, {"Intercept": data["y"].mean(), "b_x": np.polyfit(data["x"], data["y"], 1)[0]})
    draws = bayes_R2(fit, summary=False)
    assert draws.shape == (1000, 1)
    np.testing.assert_allclose(draws["R2"], data["x"].corr(data["y"]) ** 2)


def test_an_intercept_explains_nothing():
    fit = made_fit("y ~ 1 + (1 | g)", rows())
    assert bayes_R2(fit, re_formula="NA").loc["R2", "Q97.5"] == pytest.approx(0, abs=1e-20)
    assert bayes_R2(fit).loc["R2", "Q2.5"] > 0


def test_new_rows_need_a_response_that_varies():
    fit = made_fit("y ~ x", rows())
    with pytest.raises(DataError, match="no variance"):
        bayes_R2(fit, newdata=rows().head(1))
    with pytest.raises(DataError, match="'y'"):
        bayes_R2(fit, newdata=rows().drop(columns="y"))
