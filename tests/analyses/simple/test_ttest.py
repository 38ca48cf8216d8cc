import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

from berm import BermError, BermWarning, DataError, ttest_bf

R = json.loads((Path(__file__).parents[2] / "reference" / "simple_tests.json").read_text())
X, Y = np.array(R["x"]), np.array(R["y"])
SIDES = ("two-sided", "greater", "less")


def by_mixture(t, n, r, alternative):
    """The Cauchy as a scale mixture of normals, under each of which the effect's posterior is a Student's t."""
    df, size = (n - 1, n) if isinstance(n, int) else (sum(n) - 2, n[0] * n[1] / sum(n))
    log_g = np.linspace(-12, 130, 30001)
    spread = size * r**2 * np.exp(log_g)
    logs = -log_g / 2 - np.exp(-log_g) / 2 - math.log(2 * math.pi) / 2 - np.log1p(spread) / 2
    logs += (df + 1) / 2 * (math.log1p(t**2 / df) - np.log1p(t**2 / df / (1 + spread)))
    if alternative != "two-sided":
        signed = t * np.sqrt(spread / (1 + spread) * (df + 1) / (df + t**2 / (1 + spread)))
        with np.errstate(divide="ignore"):
            logs += np.log(2 * special.stdtr(df + 1, signed if alternative == "greater" else -signed))
    return special.logsumexp(logs) + math.log(log_g[1] - log_g[0])


def test_one_sided_factors_are_not_the_two_sided_one_doubled():
    factors = [ttest_bf(t=0.5, n=20, r=0.707, alternative=side).bf10 for side in SIDES]
    assert factors == pytest.approx([0.260, 0.354, 0.166], abs=5e-4)


@pytest.mark.parametrize("side", SIDES)
def test_agrees_with_bayesfactor_and_scipy(side):
    cases = {
        "one_sample": (ttest_bf(X, mu=0.3, alternative=side), stats.ttest_1samp(X, 0.3, alternative=side)),
        "paired": (ttest_bf(X, Y, paired=True, r="wide", alternative=side), stats.ttest_rel(X, Y, alternative=side)),
        "independent": (ttest_bf(X, Y[:11], r=0.4, alternative=side), stats.ttest_ind(X, Y[:11], alternative=side)),
    }
    for name, (result, classical) in cases.items():
        assert result.log_bf10 == pytest.approx(R[name][side], abs=1e-4)
        assert (result.t, result.df, result.p_value) == pytest.approx((classical.statistic, classical.df, classical[1]))


@pytest.mark.parametrize("n", [2, 3, (1, 2), (2, 2), 40, (5, 3_000_000), 20_000_000])
@pytest.mark.parametrize("t", [0, 0.7, 6, 300, 1e6, 1e15])
def test_extreme_sizes_and_statistics(t, n):
    for side in SIDES if t < 10 or np.sum(n) < 50 else SIDES[:2]:  # beyond that, the mixture's tail underflows
        want = by_mixture(t, n, 0.5, side)
        assert ttest_bf(t=t, n=n, r=0.5, alternative=side).log_bf10 == pytest.approx(want, abs=1e-6, rel=1e-12)


@pytest.mark.parametrize("t", [300, 1e6, 1e90])
def test_against_the_direction_of_millions(t):
    # The likelihood falls from zero exponentially, over a range in which the prior is flat.
    n = 4_000_000
    slope = n * t / math.hypot(t, math.sqrt(n - 1))
    result = ttest_bf(t=t, n=n, r=1, alternative="less")
    assert result.log_bf10 == pytest.approx(math.log(2 / math.pi / slope), abs=1e-4)
    assert result.posterior()["Median"] == pytest.approx(-math.log(2) / slope, rel=1e-3)


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(st.floats(-25, 25), st.integers(2, 10**6), st.floats(-5, 3), st.sampled_from(SIDES))
def test_any_prior_scale(t, n, power, side):
    result = ttest_bf(t=t, n=n, r=10**power, alternative=side)
    assert result.log_bf10 == pytest.approx(by_mixture(t, n, 10**power, side), abs=1e-6)


@pytest.mark.parametrize(("side", "low", "high"), [("two-sided", -5, 6), ("greater", 0, 6), ("less", -5, 0)])
def test_posterior_against_the_noncentral_t(side, low, high):
    grid = np.linspace(low, high, 20001)
    density = stats.nct.pdf(1.8, 7, grid * math.sqrt(20 / 9)) * stats.cauchy.pdf(grid, scale=1)
    cdf = integrate.cumulative_trapezoid(density, grid, initial=0)
    mean = integrate.trapezoid(grid * density, grid) / cdf[-1]
    sd = math.sqrt(integrate.trapezoid((grid - mean) ** 2 * density, grid) / cdf[-1])
    want = [mean, sd, *np.interp([0.5, 0.05, 0.95], cdf / cdf[-1], grid)]
    assert list(ttest_bf(t=1.8, n=(4, 5), r=1, alternative=side).posterior(0.9)) == pytest.approx(want, abs=1e-5)


def test_mu_units_and_effect_size():
    want = ttest_bf(X - 0.2, Y)
    assert want.cohens_d == pytest.approx((X.mean() - 0.2 - Y.mean()) / math.sqrt((X.var(ddof=1) + Y.var(ddof=1)) / 2))
    for unit in (1, 1e-200, 1e200):
        assert ttest_bf(unit * X, unit * Y, mu=0.2 * unit).log_bf10 == pytest.approx(want.log_bf10)
    assert ttest_bf(X, Y, paired=True, mu=0.2).log_bf10 == pytest.approx(ttest_bf(X - Y - 0.2).log_bf10)


def test_a_missing_value_takes_its_pair_with_it():
    x = pd.Series([None, *X[1:]], dtype="Float64")
    with pytest.warns(BermWarning, match="Left out 1 of the pairs"):
        assert ttest_bf(x, Y, paired=True).t == ttest_bf(X[1:], Y[1:], paired=True).t
    with pytest.warns(BermWarning, match="Left out 1 of x"):
        assert ttest_bf(x, Y).sizes == (17, 18)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": [1.0]}, "at least 2"),
        ({"x": [], "y": X}, "1 in each group"),
        ({"x": [2, 2, 2]}, "constant"),
        ({"x": X + 0.1, "y": X, "paired": True}, "differences x - y are constant"),
        ({"x": X, "y": Y[1:], "paired": True}, "18 values and y has 17"),
        ({"x": pd.Series(X), "y": pd.Series(Y)[::-1], "paired": True}, "ambiguous"),
        ({"x": X, "paired": True}, "needs y"),
        ({"x": [1, np.inf]}, "infinite in row 2"),
        ({"x": ["1,5", "2"]}, "column of numbers"),
        ({"x": np.eye(3)}, "column of numbers"),
        ({"x": "score"}, "values themselves"),
        ({"x": X, "t": 2}, "either"),
        ({"t": 2}, "either"),
        ({"t": math.nan, "n": 9}, "t must be"),
        ({"t": 2, "n": 9.5}, "whole number"),
        ({"t": 2, "n": (9, 9), "paired": True}, "n must be"),
        ({"t": 2, "n": 9, "mu": 1}, "leave mu out"),
        ({"x": X, "r": 0}, "prior's width"),
        ({"x": X, "alternative": "two.sided"}, "two-sided"),
        ({"x": X, "prob": 95}, "prob"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(BermError, match=message):
        ttest_bf(**arguments)


def test_a_grouping_column_is_not_taken_for_a_sample():
    scores, group = pd.Series([3.1, 4.5, 2.2, 6.0]), pd.Series([1, 2, 1, 2])
    with pytest.raises(DataError, match="grouping column"):
        ttest_bf(scores, group)
    assert ttest_bf(scores, group.to_numpy()).df == 6
    assert ttest_bf(scores, group, paired=True).df == 3


def test_text_does_not_make_a_test_paired():
    with pytest.raises(BermError, match="True or False"):
        ttest_bf([1, 2, 4], [2, 5, 3], paired="no")
