"""The special functions that likelihoods spend most time in, several times faster than NumPy's and SciPy's own."""

from functools import cache

import numpy as np
from scipy import special

from berm.arrays import Array

_REACH = 16
_NODES = 256  # to a unit


def softplus(x: Array) -> Array:
    if np.size(x) and np.max(x) < 700:
        return np.log1p(np.exp(x))
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


@cache
def _taylor_series() -> list[Array]:
    """Of `log_ndtr` at each node, highest power first, in steps of one node."""
    x = np.arange(-_REACH * _NODES, _REACH * _NODES + 1) / _NODES
    first = np.sqrt(2 / np.pi) / special.erfcx(-x / np.sqrt(2))
    second = -first * (x + first)
    third = -second * (x + 2 * first) - first
    fourth = -third * (x + 2 * first) - 2 * second * (1 + second)
    terms = special.log_ndtr(x), first, second / 2, third / 6, fourth / 24
    return [term / _NODES**power for power, term in enumerate(terms)][::-1]


def log_ndtr(x: Array) -> Array:
    """Differs from SciPy's only by rounding, and by under one part in 10⁹ where it is all but zero."""
    if np.size(x) < 1000:
        return special.log_ndtr(x)
    inside = np.abs(x) < _REACH
    all_inside = inside.all()
    step = (x if all_inside else np.where(inside, x, 0)) * float(_NODES)
    nearest = np.rint(step)
    step -= nearest
    nodes = nearest.astype(np.intp) + _REACH * _NODES
    highest, *others = _taylor_series()
    result = highest.take(nodes, mode="clip")
    for terms in others:
        result *= step
        result += terms.take(nodes, mode="clip")
    if not all_inside:
        result[~inside] = special.log_ndtr(x[~inside])
    return result
