"""Bridge sampling (Meng and Wong 1996): the ratio of two integrals, from draws of both densities."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import optimize, special

from berm.arrays import Array
from berm.evidence.estimates import LogEstimate

WIDEST_STEP = 4.0  # the sd of the log ratio at which two shorter bridges become as cheap as one


def effective_size(values: Array) -> float:
    """How many independent draws would give as good a mean as these, which are independent or (chain, draw)."""
    if values.ndim == 1 or values.shape[1] < 8 or not np.ptp(values):
        return values.size
    from arviz_stats.base import array_stats

    return min(float(array_stats.ess(values, method="mean")), values.size)


def _bridged(below: Array, above: Array) -> tuple[float, Array, Array]:
    """From two densities' log ratio at the draws of each: that of their integrals, and each draw's influence on it."""
    balance = math.log((effective_size(above) if below.ndim == 1 else above.size) / below.size)

    def terms(log_ratio: float) -> tuple[Array, Array]:
        return special.expit(below - log_ratio + balance), special.expit(log_ratio - above - balance)

    def imbalance(log_ratio: float) -> float:
        from_below, from_above = terms(log_ratio)
        return float(from_above.mean() * math.exp(balance) - from_below.mean())

    middle = float(np.median(above))
    if not imbalance(middle - 200) < 0 < imbalance(middle + 200):
        return math.nan, np.zeros(below.shape), np.zeros(above.shape)
    log_ratio = optimize.brentq(imbalance, middle - 200, middle + 200, xtol=1e-8)
    from_below, from_above = terms(log_ratio)
    return log_ratio, from_below / from_below.mean(), -from_above / from_above.mean()


def bridge(log_ratios: Sequence[Array], powers: Sequence[float] = (0.0, 1.0)) -> LogEstimate:
    """The integral of p, from log(p / q) at draws of each `p**power * q**(1 - power)`, where q integrates to 1.

    The error is that of Frühwirth-Schnatter (2004): the variances of the samples' means add.
    """
    total, influences = 0.0, [np.zeros(one.shape) for one in log_ratios]
    for k, (low, high) in enumerate(pairwise(powers)):
        step, below, above = _bridged((high - low) * log_ratios[k], (high - low) * log_ratios[k + 1])
        total, influences[k], influences[k + 1] = total + step, influences[k] + below, above
    variance = sum(one.var() / effective_size(one) for one in influences)
    return LogEstimate(total, math.sqrt(variance) if math.isfinite(total) else math.inf)
