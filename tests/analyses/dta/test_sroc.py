import numpy as np
import pytest
from dta_results import TESTS, drawn, five_studies, simulated_new_studies, two_tests
from legibility import assert_legible, labels
from matplotlib.path import Path
from scipy import stats
from scipy.special import expit, logit

from berm import sroc
from berm.analyses.dta.sroc_geometry import Ellipse, moses_littenberg, new_studies
from berm.errors import BermError, BermWarning


def share_inside(outline, sensitivity, specificity):
    return Path(outline).contains_points(np.column_stack([1 - specificity, sensitivity])).mean()


@pytest.mark.parametrize("prob", [0.5, 0.95])
@pytest.mark.parametrize("fitted", [five_studies, two_tests])
def test_the_drawn_regions_hold_their_share(fitted, prob):
    axes = sroc(fitted(), prob=prob).axes[0]
    regions = zip(fitted().groups.values(), drawn(axes, "credible"), drawn(axes, "prediction"), strict=True)
    for draws, credible, prediction in regions:
        inside = share_inside(credible.get_xy(), draws["sensitivity"], draws["specificity"])
        assert inside == pytest.approx(prob, abs=0.002)
        inside = share_inside(prediction.get_xydata(), *simulated_new_studies(draws, seed=3))
        assert inside == pytest.approx(prob, abs=4 * np.sqrt(2 * prob * (1 - prob) / 40_000))


def test_regions_match_hotellings_where_the_posterior_is_known():
    """Seven normal pairs under Jeffreys's prior: both regions have a closed form and exact frequentist coverage."""
    rng, count = np.random.default_rng(1), 7
    pairs = rng.multivariate_normal([1, 2], [[0.5, -0.4], [-0.4, 0.8]], count)
    centre, spread = pairs.mean(axis=0), np.cov(pairs.T)
    covariances = stats.invwishart(count - 1, (count - 1) * spread).rvs(40_000, rng)
    means = centre + (np.linalg.cholesky(covariances / count) @ rng.standard_normal((40_000, 2, 1)))[..., 0]
    sds = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
    new = new_studies(means, sds, covariances[:, 0, 1] / sds.prod(axis=1))
    radius = np.sqrt(2 * (count - 1) / (count - 2) * stats.f.ppf(0.95, 2, count - 2))
    for sample, factor in ((means, 1 / count), (new, 1 + 1 / count)):
        offsets = Ellipse.holding(sample, 0.95).outline() - centre
        distances = np.sqrt(np.sum(offsets @ np.linalg.inv(factor * spread) * offsets, axis=1))
        assert distances == pytest.approx(radius, rel=0.05)


def test_studies_and_summary_point_are_in_place_and_a_study_without_one_is_named():
    result = five_studies()
    figure, rows = sroc(result), result.studies[1:]
    (points,), (summary,) = drawn(figure.axes[0], "studies"), drawn(figure.axes[0], "summary")
    expected = np.column_stack([rows.FP / (rows.FP + rows.TN), rows.TP / (rows.TP + rows.FN)])
    assert np.asarray(points.get_offsets()) == pytest.approx(expected)
    estimates = result.summary().table["Estimate"]
    assert summary.get_xydata()[0] == pytest.approx([1 - estimates["specificity"], estimates["sensitivity"]])
    assert "Study 1" in " ".join(figure.legends[-1].get_title().get_text().split())
    assert_legible(figure)


def test_the_curve_has_the_slope_of_the_sds_and_stays_within_the_data():
    result = two_tests()
    draws, rows = result.groups["new"], result.studies.query("group == 'new'")
    ((x, y),) = (line.get_data() for line in drawn(sroc(result, group="new").axes[0], "curve"))
    slope = draws["sd_sensitivity"] / draws["sd_specificity"]
    expected = [expit(draws["logit_sensitivity"] + slope * (logit(f) + draws["logit_specificity"])) for f in x[::20]]
    assert y[::20] == pytest.approx(np.median(expected, axis=1))
    rates = rows.FP / (rows.FP + rows.TN)
    assert (x.min(), x.max()) == pytest.approx((rates.min(), rates.max()), abs=2e-4)
    axes = sroc(result, extrapolate=True, prediction=False).axes[0]
    assert np.ptp(drawn(axes, "curve")[0].get_xdata()) > 0.999 and not drawn(axes, "prediction")


def test_the_moses_littenberg_curve_is_the_least_squares_line_of_d_on_s():
    figure = sroc(two_tests(), moses=True, prob=0.975)
    for name, line in zip(TESTS, drawn(figure.axes[0], "moses"), strict=True):
        rows = two_tests().studies.set_index("group").loc[name][["TP", "FP", "FN", "TN"]] + 0.5
        fit = stats.linregress(
            np.log(rows.TP * rows.FP / (rows.FN * rows.TN)), np.log(rows.TP * rows.TN / (rows.FN * rows.FP))
        )
        x, y = logit(line.get_data())
        assert y - x == pytest.approx(fit.intercept + fit.slope * (y + x))
    assert {*TESTS, "97.5% prediction region"} <= {text.get_text() for text in labels(figure)}
    assert_legible(figure)


@pytest.mark.parametrize(
    "tables",
    [
        [(20, 3, 2, 40), (10, 1, 5, 30), (0, 4, 0, 46)],
        [(20, 3, 2, 40)] * 3,
        [(50, 12, 50, 88), (90, 11, 10, 89), (99, 10, 1, 90)],
    ],
    ids=["two complete", "identical", "falling"],
)
def test_moses_littenberg_gives_no_line_where_there_is_no_roc_curve(tables):
    assert moses_littenberg(*np.array(tables).T) is None


def test_a_missing_moses_littenberg_curve_is_reported(monkeypatch):
    monkeypatch.setattr("berm.analyses.dta.sroc_plot.moses_littenberg", lambda *counts: None)
    with pytest.warns(BermWarning, match="left out"):
        figure = sroc(five_studies(), moses=True)
    assert "Moses-Littenberg curve" not in {text.get_text() for text in labels(figure)}


def test_bad_input_is_refused():
    with pytest.raises(BermError, match="needs a result of dta"):
        sroc(five_studies().fit)
    with pytest.raises(BermError, match="Did you mean 'new'"):
        sroc(two_tests(), group="New")
    with pytest.raises(BermError, match="prob must"):
        sroc(five_studies(), prob=95)
