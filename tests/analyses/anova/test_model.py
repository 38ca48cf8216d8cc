import numpy as np
import pytest
from anova_data import experiment
from scipy.special import logsumexp

from berm import anova_bf

LOG_G = np.arange(-8, 36, 0.25)


def by_strata(data, terms):
    """The log marginal likelihood of a balanced 2 x 2 within design, whose strata are independent given sigma."""
    wide = data.y.to_numpy().reshape(-1, 4)
    people, log_variance = len(wide), np.arange(-14, 12, 0.2)[:, None, None]

    def grid(r, used=True):
        weights = np.log(0.25 * r / np.sqrt(2 * np.pi)) - LOG_G / 2 - r**2 / 2 * np.exp(-LOG_G)
        return (np.exp(LOG_G), weights) if used else (np.zeros(1), np.zeros(1))

    def normal(squares, count, ratio):
        return -(count * (log_variance + np.log(ratio)) + squares / ratio / np.exp(log_variance)) / 2

    total = 0
    strata = {"": ([1, 1, 1, 1], 4), "A": ([1, 1, -1, -1], 2), "B": ([1, -1, 1, -1], 2), "A:B": ([1, -1, -1, 1], 1)}
    for term, (signs, size) in strata.items():
        scores = wide @ signs / 2
        (slope, slope_weights), (fixed, fixed_weights) = grid(1, term != "A:B"), grid(0.5, term in terms)
        spread = 1 + size * slope[:, None]
        logs = normal(people * scores.var(), people - 1, spread) + slope_weights[:, None] + fixed_weights
        if term:
            logs = logs + normal(people * scores.mean() ** 2, 1, spread + size * people * fixed)
        total = total + logsumexp(logs, axis=(1, 2))
    return logsumexp(total)


@pytest.mark.parametrize("noise", [2, 0.3, 0.01])
def test_effects_far_beyond_the_noise_which_the_slopes_could_take_up(noise):
    data = experiment(1, 12, (2, 2), effect=30, slopes=20, noise=noise)
    models = anova_bf(data, "y", within=["A", "B"], subject="subject", seed=1).models
    exact = np.array([by_strata(data, terms) for terms in models["terms"]]) - by_strata(data, ())
    assert models["log_BF_error"].max() <= 0.005
    assert (np.abs(models["log_BF10"] - exact) <= 4 * models["log_BF_error"]).all()
