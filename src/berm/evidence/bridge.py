"""Bridge sampling (Meng and Wong, 1996): a target's integral from MCMC draws and a proposal fitted to them."""

import math
from collections.abc import Callable

import numpy as np
from scipy import optimize, special

from berm.arrays import Array
from berm.densities.base import Target
from berm.samplers.independence.importance import LogEstimate
from berm.samplers.independence.proposal import WarpedT


def bridge(target: Target, draws: Array, ess: Callable[[Array], float], rng: np.random.Generator) -> LogEstimate:
    """`draws` is (chain, draw, dims), `ess` the effective size of (chain, draw). The target has no noise."""
    chains, length, dims = draws.shape
    # Draws that shaped the proposal would fit it too well, and bias the estimate.
    shaping, bridging = draws[:, : length // 2].reshape(-1, dims), draws[:, length // 2 :].reshape(-1, dims)
    proposal = WarpedT.fitted(shaping, np.ones(len(shaping)))
    proposed = proposal.draw(max(4000, 2 * len(bridging)), rng)
    ours, theirs = (target.smooth(x) - proposal.logpdf(x) for x in (bridging, proposed))
    balance = math.log(min(ess(ours.reshape(chains, -1)), len(ours)) / len(theirs))

    def terms(log_integral: float) -> tuple[Array, Array]:
        return special.expit(log_integral - ours - balance), special.expit(theirs + balance - log_integral)

    def imbalance(log_integral: float) -> float:
        from_draws, from_proposal = terms(log_integral)
        return float(from_draws.mean() * math.exp(balance) - from_proposal.mean())

    middle = float(np.median(ours))
    if not imbalance(middle - 100) < 0 < imbalance(middle + 100):
        return LogEstimate(math.nan, math.inf)
    log_integral = optimize.brentq(imbalance, middle - 100, middle + 100, xtol=1e-8)
    from_draws, from_proposal = terms(log_integral)
    # Frühwirth-Schnatter (2004): the relative variances of the two means add.
    variance = from_proposal.var() / from_proposal.mean() ** 2 / len(theirs)
    variance += from_draws.var() / from_draws.mean() ** 2 / ess(from_draws.reshape(chains, -1))
    return LogEstimate(log_integral, math.sqrt(variance))
