from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from legibility import assert_legible
from matplotlib.patches import Ellipse, Polygon, Rectangle

from berm.analyses.sem.defaults import make_structure
from berm.analyses.sem.plots import path_diagram, plot_loadings
from berm.errors import BermError

THREE = "visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6; speed =~ x7 + x8 + x9"
MEDIATION = "y ~ c*x + b*m; m ~ a*x"
MODELS = {
    "democracy": """ind60 =~ x1 + x2 + x3; dem60 =~ y1 + y2 + y3 + y4; dem65 =~ y5 + y6 + y7 + y8
        dem60 ~ ind60; dem65 ~ ind60 + dem60; y1 ~~ y5; y2 ~~ y4 + y6; y3 ~~ y7; y4 ~~ y8; y6 ~~ y8""",
    "three factors": THREE,
    "second order": f"{THREE}; g =~ visual + textual + speed",
    "bifactor": f"{THREE}; g =~ x1 + x2 + x3 + x4 + x5 + x6 + x7 + x8 + x9; g ~~ 0*visual + 0*textual + 0*speed",
    "growth": """i =~ 1*t1 + 1*t2 + 1*t3 + 1*t4; s =~ 0*t1 + 1*t2 + 2*t3 + 3*t4; i + s ~ x1 + x2 + 1
        t1 ~ c1; t2 ~ c2; t3 ~ c3; t4 ~ c4""",
    "students": """motivation =~ interest + effort + goals; teaching =~ clarity + support + `$feedback_{given$ in class`
        maths + reading ~ motivation + teaching""",
    "mediation": MEDIATION,
    "two mediators": "y ~ x + m1 + m2; m1 + m2 ~ x; m1 ~~ m2",
    "loop": "y1 ~ y2 + x1; y2 ~ y1 + x2; y1 ~~ y2",
    "covariances": "a ~~ b + c; b ~~ c",
}


def made_result(model):
    structure = make_structure(model)
    table = pd.DataFrame([(r.lhs, r.op, r.rhs, r.label) for r in structure.rows], columns=["lhs", "op", "rhs", "label"])
    values = np.random.default_rng(0).permutation(np.arange(-10, 90))[: len(table)] / 100
    table = table.assign(std_all=values, est=10 * values, std_all_lower=values - 0.1, std_all_upper=values + 0.05)
    return SimpleNamespace(ram=SimpleNamespace(structure=structure), parameters=table)


def places(figure):
    return {text.get_text(): np.array(text.get_position()) for text in figure.axes[0].texts}


@pytest.mark.parametrize("name", MODELS)
def test_no_text_overlaps_and_no_arrow_crosses_a_shape(name):
    figure = path_diagram(made_result(MODELS[name]))
    assert_legible(figure)
    (axes,) = figure.axes
    points = axes.transData.transform(np.vstack([line.get_xydata() for line in axes.lines]))
    for shape in (patch for patch in axes.patches if isinstance(patch, Ellipse | Rectangle)):
        assert not shape.contains_points(points, radius=0).any()


@pytest.mark.parametrize("layout", [[[None, "m"], ["x", None, "y"]], {"x": (0, 0), "m": (50, 50), "y": (100, 0)}])
def test_a_given_layout_has_each_number_on_its_own_arrow(layout):
    result = made_result(MEDIATION)
    figure = path_diagram(result, layout, "est")
    at, heads = places(figure), [patch.get_xy()[0] for patch in figure.axes[0].patches if isinstance(patch, Polygon)]
    assert at["x"][0] < at["m"][0] < at["y"][0] and at["m"][1] > at["y"][1]
    for row, head in zip(result.parameters.query("op == '~'").itertuples(), heads, strict=True):
        assert at[f"{row.est:.2f}".replace("-", "−")] == pytest.approx((at[row.lhs] + at[row.rhs]) / 2, abs=0.2)
        assert min("xmy", key=lambda name: np.hypot(*at[name] - head)) == row.lhs


def test_labels_or_nothing_may_replace_the_numbers():
    assert set(places(path_diagram(made_result(MEDIATION), values="label"))) - {""} == set("xmyabc")
    assert set(places(path_diagram(made_result(MEDIATION), values=None))) - {""} == set("xmy")


@pytest.mark.parametrize(
    ("layout", "cause"),
    [
        ([["x", "m"]], "lacks y"),
        ([["x", "m", "Y"]], "Did you mean 'y'"),
        ([["x", "m", "y", "x"]], "twice"),
        ({"x": (0, 0), "m": (0, 0), "y": (1, 1)}, "too close"),
        ({"x": 1}, "'x' is at 1"),
        ("tree", "layout must"),
    ],
)
def test_bad_layouts_are_named(layout, cause):
    with pytest.raises(BermError, match=cause):
        path_diagram(made_result(MEDIATION), layout)


def test_each_loading_is_plotted_beside_its_name():
    result = made_result(THREE)
    figure = plot_loadings(result)
    assert_legible(figure)
    (axes,) = figure.axes
    names = {label.get_position()[1]: label.get_text() for label in axes.get_yticklabels()}
    plotted = {names[y]: x for line in axes.lines[:3] for x, y in line.get_xydata()}
    assert plotted == result.parameters.query("op == '=~'").set_index("rhs").std_all.to_dict()
    with pytest.raises(BermError, match="no loadings"):
        plot_loadings(made_result(MEDIATION))
