import json
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

from berm import BermError, correlation_bf

R = json.loads((Path(__file__).parents[2] / "reference" / "simple_tests.json").read_text())
X, Y = np.array(R["x"]), np.array(R["y"])
SIDES = ("two-sided", "greater", "less")


def closed_form(r, n, kappa):
    """The two-sided factor is a hypergeometric function, here after Euler's transformation."""
    a, c = (n - 1) / 2, 1 / kappa + n / 2
    constant = special.betaln(0.5, 1 / kappa + a) - special.betaln(0.5, 1 / kappa)
    k = np.arange(300)  # at a large n SciPy's function can fail, and the series is short
    terms = np.cumprod((c - a + k) ** 2 / (c + k) / (k + 1) * r * r)
    series = 1 + terms.sum() if n > 1000 else special.hyp2f1(c - a, c - a, c, r * r)
    return constant + (c - 2 * a) * math.log1p(-r * r) + math.log(series)


@pytest.mark.parametrize("side", SIDES)
def test_agrees_with_scipy(side):
    result, classical = correlation_bf(X, Y, alternative=side), stats.pearsonr(X, Y, alternative=side)
    assert (result.r, result.p_value) == pytest.approx(tuple(classical))


def test_agrees_with_bayesfactor():
    # Its one-sided values are approximate: they do not average to its two-sided one.
    assert correlation_bf(X, Y, kappa=0.5).log_bf10 == pytest.approx(R["correlation"]["two-sided"], abs=1e-6)


@pytest.mark.parametrize("n", [3, 4, 30, 5000, 20_000_000])
@pytest.mark.parametrize("r", [0, 0.001, -0.5, 0.97, 0.999999])
@pytest.mark.parametrize("kappa", [0.07, 1, 30])
def test_extreme_sizes_and_correlations(r, n, kappa):
    want = closed_form(r, n, kappa)
    assert correlation_bf(r=r, n=n, kappa=kappa).log_bf10 == pytest.approx(want, abs=1e-6, rel=1e-10)


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(st.floats(-0.9999, 0.9999), st.integers(3, 10**7), st.floats(-6, 2))
def test_the_two_sides_average_to_the_two_sided_factor(r, n, power):
    both, *sides = (correlation_bf(r=r, n=n, kappa=10**power, alternative=side).log_bf10 for side in SIDES)
    assert np.isfinite(sides).all()
    assert np.logaddexp(*sides) - math.log(2) == pytest.approx(both, abs=1e-7, rel=1e-12)


def test_a_narrow_prior_far_from_the_data():
    rho, n, r, kappa = np.linspace(0.01, 0.9, 400_001), 10**6, 0.9, 2e-6
    logs = (n - 1) / 2 * np.log1p(-(rho**2)) - (n - 1.5) * np.log1p(-rho * r)  # exact but for a factor of 1 + O(1/n)
    logs += stats.beta.logpdf(rho, 1 / kappa, 1 / kappa, loc=-1, scale=2) + math.log(rho[1] - rho[0])
    assert correlation_bf(r=r, n=n, kappa=kappa).log_bf10 == pytest.approx(special.logsumexp(logs), abs=1e-4)


def test_against_the_direction_of_millions():
    # The likelihood falls from zero as exp(-n r |rho|), under a prior density of 1.
    assert correlation_bf(r=0.8, n=5_000_000, alternative="less").log_bf10 == pytest.approx(-math.log(4e6), abs=1e-5)


def test_two_pairs_tell_only_a_sign():
    factors = [correlation_bf([1, 2], [3, 7], alternative=side).bf10 for side in SIDES]
    assert factors == pytest.approx([1, 2 - 2 / math.pi, 2 / math.pi])


@pytest.mark.parametrize(("side", "low", "high"), [("two-sided", -1, 1), ("greater", 0, 1), ("less", -1, 0)])
def test_factor_and_posterior_against_fishers_integral(side, low, high):
    r, n, rho, w = 0.6, 9, np.linspace(low, high, 4001), np.linspace(0, 8, 101)
    kernel = integrate.trapezoid((np.cosh(w) - r * rho[:, None]) ** (1 - n), w)
    density = (1 - rho**2) ** ((n - 1) / 2) * kernel / integrate.trapezoid(np.cosh(w) ** (1 - n), w) / (high - low)
    cdf = integrate.cumulative_trapezoid(density, rho, initial=0)
    result = correlation_bf(r=r, n=n, alternative=side)
    want = [integrate.trapezoid(rho * density, rho) / cdf[-1], *np.interp([0.5, 0.025, 0.975], cdf / cdf[-1], rho)]
    assert result.bf10 == pytest.approx(cdf[-1], rel=1e-6)
    assert list(result.posterior().drop("SD")) == pytest.approx(want, abs=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": [1], "y": [2]}, "at least 2 pairs"),
        ({"x": X, "y": 0 * X}, "y is constant"),
        ({"x": X, "y": 1 - 3 * X}, "perfect"),
        ({"x": X, "y": Y, "r": 0.5}, "width is kappa"),
        ({"r": 1.2, "n": 9}, "between -1 and 1"),
        ({"r": 0.2, "n": 2}, "at least 3"),
        ({"x": X, "y": Y, "kappa": -1}, "kappa"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(BermError, match=message):
        correlation_bf(**arguments)
