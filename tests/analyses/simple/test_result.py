import math

import numpy as np
import pytest
from scipy import integrate

from berm import BermError, correlation_bf, prior_sensitivity, report, sequential, ttest_bf

rng = np.random.default_rng(1)
X = rng.normal(0.8, 1, 40)
Y = 0.6 * X + rng.normal(-0.5, 1, 40)


def test_prints_and_reports_the_same_numbers():
    result = ttest_bf(t=0.5, n=20, alternative="greater")
    for text in (repr(result), report(result).markdown):
        assert "t(19) = 0.50, p = .311 (one-sided), Cohen's d = 0.11" in text
        assert "Cauchy(0, 0.707), positive values only" in text
        assert "anecdotal evidence for H0" in text
    assert f"BF01 = {result.bf01:.3f}" in report(result).markdown
    assert "90% CrI" in report(result, prob=0.9).markdown


def test_a_factor_beyond_floating_point_prints():
    result = ttest_bf(t=120, n=500)
    assert result.bf10 == math.inf
    assert f"e{math.floor(result.log_bf10 / math.log(10))} " in repr(result)


def test_report_as_a_page():
    page = report(correlation_bf(X, Y), title="<b>").html
    assert page.count("<img") == 2
    assert "<h1>&lt;b&gt;</h1>" in page
    assert "<img" not in report(fit=correlation_bf(X, Y), figures=False).html


@pytest.mark.parametrize(
    "result",
    [ttest_bf(Y, X), ttest_bf(t=900, n=10**6), ttest_bf(X, alternative="less"), correlation_bf(r=-0.3, n=25)],
    ids=["independent", "huge", "against", "correlation"],
)
def test_the_plot_draws_a_density_and_the_savage_dickey_ratio(result):
    (axes,) = result.plot().axes
    posterior, _, _, prior_dot, posterior_dot = axes.lines
    assert posterior.get_ydata().max() < axes.get_ylim()[1]
    assert integrate.trapezoid(posterior.get_ydata(), posterior.get_xdata()) == pytest.approx(1, abs=0.01)
    assert posterior_dot.get_ydata()[0] / prior_dot.get_ydata()[0] == pytest.approx(result.bf01)


def test_robustness_repeats_the_test_under_each_width():
    curve = prior_sensitivity(ttest_bf(X, Y, alternative="greater"), widths=[1, 0.2])
    assert list(curve.table["log_BF10"]) == [ttest_bf(X, Y, r=r, alternative="greater").log_bf10 for r in (0.2, 1)]
    assert list(curve.plot().axes[0].lines[0].get_xdata()) == [0.2, 1]
    result = correlation_bf(X, Y, kappa=0.37)
    assert prior_sensitivity(result).table.set_index("Width")["log_BF10"][0.37] == result.log_bf10


@pytest.mark.parametrize(
    "test", [lambda n: ttest_bf(X[:n], Y[:n], paired=True, mu=0.1, r=1), lambda n: correlation_bf(X[:n], Y[:n])]
)
def test_sequential_repeats_the_test_and_stops_at_the_first_crossing(test):
    path, logs = sequential(test(40), bounds=(1 / 6, 8)), {n: test(n).log_bf10 for n in range(2, 41)}
    assert dict(zip(path.table["N"], path.table["log_BF10"], strict=True)) == logs
    first = next(n for n, log in logs.items() if not 1 / 6 < math.exp(log) < 8)
    assert list(path.stops["N"]) == [first]
    assert f"first reached at N = {first}" in repr(path)
    low, high = path.plot().axes[0].get_ylim()
    assert low < -math.log(6) < math.log(8) < high


def test_groups_grow_in_proportion_and_the_last_look_has_everyone():
    result = ttest_bf(X, Y[:20])
    logs = sequential(result, min_n=30, step=21).table.set_index("N")["log_BF10"]
    assert dict(logs) == {
        30: ttest_bf(X[:20], Y[:10]).log_bf10,
        51: ttest_bf(X[:34], Y[:17]).log_bf10,
        60: result.log_bf10,
    }


def test_looks_begin_once_the_data_vary():
    path = sequential(ttest_bf([1, 1, 1, -2, 0]))
    assert list(path.table["N"]) == [4, 5]
    assert "no bound reached" in repr(path)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda result: sequential(result, bounds=(3, 10)), "bounds"),
        (lambda result: sequential(result, bounds=0), "bounds"),
        (lambda result: sequential(result, min_n=41), "only 40"),
        (lambda result: sequential(result, step=0), "step"),
        (lambda result: sequential(X), "takes the result"),
        (lambda result: sequential(ttest_bf(t=2, n=9)), "needs the data"),
        (lambda result: prior_sensitivity(result, [0.5, 1]), "widths="),
        (lambda result: prior_sensitivity(result, widths=[0]), "positive"),
        (lambda result: prior_sensitivity(result, vary="sd"), "one prior"),
        (lambda result: report(result, "x = 0"), "own hypotheses"),
        (lambda result: report(result, prob=95), "prob"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(BermError, match=message):
        call(ttest_bf(X))
