import re

import numpy as np
import pandas as pd
import pytest
from legibility import assert_legible
from made_fits import made_fit, rows
from numpy.testing import assert_allclose
from scipy.special import expit

from berm import BermError, bf, coef, forest, heterogeneity

META = "y | se(s) ~ 1 + (1 | study)"
Z = 1.959964
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def read(figure):
    """The plot's text as a table, with the first column as its index."""
    columns = {}
    for text in figure.axes[0].texts:
        columns.setdefault(text.get_position()[0], []).append(text.get_text())
    table = pd.DataFrame({column[0].split()[0]: column[1:] for column in columns.values()})
    return table.set_index("Study")


def numbers(cells):
    return np.array([[*map(float, re.findall(r"-?[\d.]+", cell.replace("−", "-")))] for cell in cells])


def points(figure, gid):
    return next(line.get_xdata() for line in figure.axes[0].lines if line.get_gid() == gid)


@pytest.mark.parametrize("count", [5, 150])
def test_each_row_has_its_own_study(count):
    data = rows(count)
    fit = made_fit(META, data, chains=1)
    figure = forest(fit)
    assert_legible(figure)
    table = read(figure)[:count]
    studies, expected = data.set_index("study").loc[table.index], coef(fit)["study"]["Intercept"].loc[table.index]
    assert_allclose(points(figure, "observed"), studies.y)
    assert_allclose(points(figure, "posterior"), [*expected.Estimate, fit.coefficients["b_Intercept"].mean()])
    assert expected.Estimate.is_monotonic_increasing
    assert_allclose(numbers(table.Posterior), expected[["Estimate", "Q2.5", "Q97.5"]], atol=0.005)
    assert_allclose(numbers(table.Observed)[:, 2], studies.y + Z * studies.s, atol=0.005)


@pytest.mark.parametrize(("transform", "back"), [("exp", np.exp), ("tanh", np.tanh), ("inv_logit", expit)])
def test_effects_and_ticks_are_back_transformed_and_tau_is_not(transform, back):
    data = rows(4).assign(y=lambda frame: frame.y - 2)
    fit = made_fit(META, data, {"Intercept": 0.2, "sd_study__Intercept": 0.4})
    figure = forest(fit, transform=transform, sort=False)
    table, data = read(figure), data.sort_values("study")
    assert list(table.index[:4]) == list(data.study)
    assert_allclose(numbers(table.Observed[:4])[:, 1], back(data.y - Z * data.s), atol=0.005)
    expected = [[back(0.2)] * 3, back(0.2 + 0.4 * np.array([0, -Z, Z])), [0.4] * 3]
    assert_allclose(numbers(table.Posterior[4:7]), expected, atol=0.005)
    (axes,) = figure.axes
    assert_allclose(numbers(tick.get_text() for tick in axes.get_xticklabels())[:, 0], back(axes.get_xticks()))


def test_a_common_effect_model_shows_the_data_under_the_chosen_labels():
    data = rows(5)
    figure = forest(made_fit("y | se(s) ~ 1", data), study="study")
    assert_legible(figure)
    table = read(figure)
    assert list(table.index) == [*data.sort_values("y").study, "Pooled effect"]
    assert list(table.Posterior[:5]) == [""] * 5


@pytest.mark.parametrize("correlated", [False, True])
def test_three_levels_keep_a_studys_effects_together(correlated):
    data, groups = rows(9), "1 + (1 | g) + (1 | study)"
    formula = bf(f"y ~ {groups} + fcor(V)", "sigma = 1") if correlated else f"y | se(s) ~ {groups}"
    fit = made_fit(formula, data, data2={"V": np.diag(data.s**2)})
    table = read(forest(fit))
    assert len({(i // 3, label[0]) for i, label in enumerate(table.index[:9])}) == 3
    labels = data.g + " (" + data.study + ")"
    means = {name: draws.mean() for name, draws in fit.variables.items()}
    expected = [
        means["b_Intercept"] + means[f"r_g[{g},Intercept]"] + means[f"r_study[{study.replace(' ', '.')},Intercept]"]
        for g, study in zip(data.g, data.study, strict=True)
    ]
    assert_allclose(numbers(table.Posterior[labels])[:, 0], expected, atol=0.005)
    assert_allclose(numbers(table.Observed[labels])[:, 2], data.y + Z * data.s, atol=0.005)
    summary = heterogeneity(fit).table.Estimate
    shown = numbers(table.Posterior[["τ of g", "τ of study", "I² (%)"]])[:, 0]
    assert_allclose(shown, summary[["tau[g]", "tau[study]", "I2[total]"]], rtol=0.005)


def test_subgroups_have_their_own_studies_mean_and_prediction():
    data = rows(6)
    values = {"b_fhi": 3, "b_flo": -1, "sd_study__Intercept:fhi": 0.5, "sd_study__Intercept:flo": 2}
    figure = forest(made_fit("y | se(s) ~ 0 + f + (1 | gr(study, by = f))", data, values))
    assert_legible(figure)
    table = read(figure)
    for start, level, mean, tau in ((0, "hi", 3, 0.5), (6, "lo", -1, 2)):
        block = table[start : start + 6]
        assert block.index[0] == f"f = {level}"
        assert set(block.index[1:4]) == set(data.study[data.f == level])
        assert_allclose(numbers(block.Posterior[4:]), [[mean] * 3, mean + tau * np.array([0, -Z, Z])], atol=0.005)


def test_subgroups_of_tau_alone_share_one_pooled_effect():
    names = list(read(forest(made_fit("y | se(s) ~ 1 + (1 | gr(study, by = f))", rows(4)))).index)
    assert (names.count("Pooled effect"), names.count("Prediction for a new study")) == (1, 2)


def test_a_meta_regression_lists_its_moderator_and_pools_at_its_mean():
    data = rows(5)
    fit = made_fit("y | se(s) ~ x + (1 | study)", data, {"Intercept": 0.7})
    table = read(forest(fit, prediction=False))
    assert_allclose(table.x[data.study].astype(float), data.x, rtol=1e-3)
    assert_allclose(float(table.x["Pooled effect at the mean"]), data.x.mean(), rtol=1e-3)
    assert_allclose(numbers([table.Posterior["Pooled effect at the mean"]]), 0.7)
    assert "Prediction for a new study" not in table.index


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ 1 + (1 | g)", {}, "no se"),
        ("y | se(s) ~ 0 + (1 | study)", {}, "no intercept"),
        ("y | se(s) ~ 1 + (x | study)", {}, "varying slopes"),
        ("y | se(s, sigma = TRUE) ~ 1 + (1 | study)", {}, "sigma = TRUE"),
        (META, {"study": "author"}, "'author'"),
        (META, {"transform": np.exp}, "Valid names: exp"),
        ("I(1000 * y) | se(s) ~ 1", {"transform": "exp"}, "cannot be on the log scale"),
    ],
)
def test_bad_requests_name_the_cause(formula, options, message):
    with pytest.raises(BermError, match=message):
        forest(made_fit(formula, rows(6)), **options)
