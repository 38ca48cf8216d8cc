"""Data on which a search for modes, or NUTS goes wrong easily, against quadrature."""

import numpy as np
import pytest
from benchmarks.calibration_cases import CASES

from berm import ConvergenceWarning
from berm.densities.base import LogDensity
from berm.samplers.modes import find_modes


def hard(name, index):
    return CASES[name], CASES[name].data(np.random.default_rng([index, *name.encode()]))


@pytest.mark.parametrize(
    ("name", "index"),
    [("conflict-poisson", 6), ("conflict-bernoulli", 1), ("conflict-bernoulli", 3), ("conflict-negbinomial", 9)],
    ids=["a greater rival mode", "a noisy rival mode", "a ridge to large sds", "the long tail of a shape"],
)
def test_the_collapsed_engine_finds_all_of_the_posterior(name, index):
    case, data = hard(name, index)
    assert max(case.gaps(data, case.fit(data, 1, "collapsed")).values()) < 0.05


def test_a_climb_does_not_leap_over_a_valley():
    class TwoPeaks(LogDensity):
        def __init__(self):
            self.starts, self.scale_axes = np.array([[-1.0], [7.0]]), []

        def __call__(self, x):
            return np.logaddexp(-(x[:, 0] ** 2) / 2, 2 - (x[:, 0] - 7) ** 2 / 2)

    modes = find_modes(TwoPeaks(), np.random.default_rng(0))
    assert sorted(mode.x[0] for mode in modes) == pytest.approx([0, 7], abs=0.01)


def test_nuts_runs_again_after_divergences_unless_adapt_delta_is_given():
    case, data = hard("default-few-studies", 9)
    fit = case.fit(data, 1, "pymc")
    with pytest.warns(ConvergenceWarning):
        plain = fit.update(control={"adapt_delta": 0.8})
    assert ("rerun" in fit.draws.sampler, "rerun" in plain.draws.sampler) == (True, False)
    assert [one.draws.settings["adapt_delta"] for one in (fit, plain)] == [0.97, 0.8]
    assert fit.draws.stats["diverging"].sum() < plain.draws.stats["diverging"].sum()
    assert max(case.gaps(data, fit).values()) < 0.08
