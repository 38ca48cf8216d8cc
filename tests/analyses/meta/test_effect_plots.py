"""The funnel and bubble plots, and what they share with the forest plot."""

import matplotlib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from legibility import assert_legible
from made_fits import made_fit, rows
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logit

from berm import BermError, bubble, forest, funnel
from berm.analyses.meta.effect_axis import round_ticks
from berm.analyses.meta.scales import scale_of

DATA = rows(12)
META = "y | se(s) ~ 1 + (1 | study)"
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def drawn(axes, gid):
    return [artist for artist in axes.get_children() if artist.get_gid() == gid]


def vertices(axes, gid):
    return drawn(axes, gid)[0].get_paths()[0].vertices.T


@pytest.mark.parametrize("plot", [forest, funnel, bubble, lambda fit: bubble(fit, "f")])
def test_a_plot_is_legible_keeps_dollars_as_text_and_leaves_no_trace(plot):
    data = DATA.rename(columns={"y": r"$\y$", "x": r"$\x$"}).assign(f=np.resize([r"$\a$", "b"], 12))
    data[r"$\id$"] = r"$\nonsense$ " + data.study
    before, open_figures = dict(dict.items(matplotlib.rcParams)), pyplot.get_fignums()
    assert_legible(plot(made_fit(r"`$\y$` | se(s) ~ `$\x$` + f + (1 | `$\id$`)", data)))
    assert dict(dict.items(matplotlib.rcParams)) == before
    assert pyplot.get_fignums() == open_figures


@pytest.mark.parametrize(("options", "null"), [({}, 0), ({"transform": "inv_logit", "null": 0.8}, logit(0.8))])
def test_the_funnels_contours_lie_at_their_p_values(options, null):
    figure = funnel(made_fit(META, DATA, {"Intercept": 1.5}), prob=0.9, **options)
    assert_legible(figure)
    (axes,) = figure.axes
    assert axes.yaxis_inverted()
    assert_allclose(drawn(axes, "observed")[0].get_xydata(), DATA[["y", "s"]])
    for gid, p in (("p > 0.1", 0.1), ("0.05 < p < 0.1", 0.05), ("0.01 < p < 0.05", 0.01)):
        x, se = vertices(axes, gid)
        assert_allclose(2 * stats.norm.sf(abs(x - null)[se > 0] / se[se > 0]), p)
    x, se = drawn(axes, "funnel")[0].get_data()
    assert_allclose(abs(x - 1.5), stats.norm.ppf(0.95) * se)


def test_proportions_and_residuals_have_no_contours():
    assert not drawn(funnel(made_fit(META, DATA), transform="inv_logit").axes[0], "p > 0.1")
    (axes,) = funnel(made_fit("y | se(s) ~ x + (1 | study)", DATA, {"Intercept": 1, "b_x": 2})).axes
    assert not drawn(axes, "p > 0.1")
    assert_allclose(drawn(axes, "observed")[0].get_xdata(), DATA.y - 1 - 2 * (DATA.x - DATA.x.mean()))


def test_bubbles_have_their_weights_around_the_regression_curve():
    data = DATA.assign(x=np.exp(DATA.x))
    values = {"Intercept": 1, "b_logx": 2, "sd_study__Intercept": 0.3}
    (axes,) = bubble(made_fit("y | se(s) ~ log(x) + s + (1 | study)", data, values | {"b_s": 5}), "x").axes

    def curve(x):
        return 1 + 2 * (np.log(x) - DATA.x.mean())

    x, y = drawn(axes, "mean")[0].get_data()
    assert_allclose(y, curve(x))
    x, y = vertices(axes, "prediction")
    assert_allclose(abs(y - curve(x)), 0.3 * stats.norm.ppf(0.975))
    (bubbles,), by_weight = drawn(axes, "observed"), data.sort_values("s")
    assert_allclose(bubbles.get_offsets(), by_weight[["x", "y"]])
    products = bubbles.get_sizes() * (by_weight.s.to_numpy() ** 2 + 0.09)
    assert_allclose(products, products[0])
    assert axes.get_xlabel() == f"x (at s = {DATA.s.mean():.4g})"


def test_a_factors_levels_have_their_own_means_and_studies():
    (axes,) = bubble(made_fit("y | se(s) ~ 0 + f", DATA, {"b_fhi": 3, "b_flo": -1})).axes
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["hi", "lo"]
    assert_allclose([line.get_xydata().mean(axis=0) for line in drawn(axes, "mean")], [[0, 3], [1, -1]])
    x, y = drawn(axes, "observed")[0].get_offsets().T
    assert set(y[x > 0.5]) == set(DATA.y[DATA.f == "lo"])
    assert not drawn(axes, "prediction")


def test_other_factors_get_a_panel_each():
    values = {"b_fhi": 3, "b_flo": -1, "b_x": 0.5}
    panels = bubble(made_fit("y | se(s) ~ 0 + f + x + (1 | study)", DATA, values)).axes
    for axes, level in zip(panels, ["hi", "lo"], strict=True):
        x, y = drawn(axes, "mean")[0].get_data()
        assert axes.get_title() == f"f = {level}"
        assert_allclose(y, values[f"b_f{level}"] + 0.5 * x)
        assert set(drawn(axes, "observed")[0].get_offsets()[:, 1]) == set(DATA.y[DATA.f == level])


@settings(max_examples=90, derandomize=True, deadline=None)
@given(st.sampled_from([("exp", 8), ("tanh", 1.5), ("inv_logit", 5)]), st.floats(-1, 1), st.floats(0.01, 1))
def test_ticks_are_several_round_and_apart(case, centre, reach):
    scale, limits = scale_of(case[0]), (case[1] * (centre - reach), case[1] * (centre + reach))
    values = round_ticks(scale, limits, 3.6)
    at = scale.to_analysed(values)
    assert len(at) >= 2
    assert limits[0] <= at[0] and at[-1] <= limits[1]
    assert np.diff(at).min() > 0.099 * np.ptp(limits)
    assert_allclose(values, [float(f"{value:.6g}") for value in values], atol=1e-12)
    if scale.has_null and abs(centre) < 0.99 * reach:
        assert np.isclose(at, 0).any()


@pytest.mark.parametrize(
    ("plot", "right", "options", "message"),
    [
        (funnel, "1", {"transform": "exp", "null": 0}, "possible ratio"),
        (funnel, "1", {"null": "0"}, "possible effect"),
        (funnel, "x", {"null": 0}, "residuals"),
        (bubble, "1", {}, "needs a meta-regression"),
        (bubble, "x + s", {}, "one of x, s"),
        (bubble, "x", {"moderator": "X"}, "Did you mean 'x'"),
    ],
)
def test_bad_requests_name_the_cause(plot, right, options, message):
    with pytest.raises(BermError, match=message):
        plot(made_fit(f"y | se(s) ~ {right}", DATA), **options)
