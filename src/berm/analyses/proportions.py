"""Observed proportions with their classical intervals."""

import numpy as np
from scipy.special import betaincinv

from berm.arrays import Array


def clopper_pearson(yes: Array | int, no: Array | int, probs: tuple[float, float]) -> Array:
    """The proportion and its exact interval's ends, on a last axis; NaN where there is nothing to count."""
    lower = np.where(yes > 0, betaincinv(np.maximum(yes, 1), no + 1, probs[0]), 0)
    upper = np.where(no > 0, betaincinv(yes + 1, np.maximum(no, 1), probs[1]), 1)
    total = np.add(yes, no)
    return np.where(total[..., None] > 0, np.stack([yes / np.maximum(total, 1), lower, upper], axis=-1), np.nan)
