"""The LKJ prior, as independent partial correlations on a C-vine (Lewandowski, Kurowicka and Joe, 2009)."""

from itertools import combinations

import numpy as np

from berm.arrays import Array


def pairs(size: int) -> list[tuple[int, int]]:
    """The pairs (i, j) with i < j, in brms's order: by j, then by i."""
    return sorted(combinations(range(size), 2), key=lambda pair: pair[::-1])


def partial_shape(eta: float, size: int, row: int) -> float:
    """The `a` of the Beta(a, a) on (-1, 1) of a partial correlation of variable `row`, given those before it.

    Row 0 gives the marginal prior of every correlation.
    """
    return eta + (size - 2 - row) / 2


def draw_correlations(eta: float, size: int, count: int, rng: np.random.Generator) -> Array:
    """Correlation matrices, (count, size, size)."""
    factor = np.zeros((count, size, size))
    remaining = np.ones((count, size))
    for i, j in pairs(size):
        shape = partial_shape(eta, size, i)
        partial = 2 * rng.beta(shape, shape, count) - 1
        factor[:, j, i] = partial * remaining[:, j]
        remaining[:, j] *= np.sqrt(1 - partial**2)
    factor[:, range(size), range(size)] = remaining
    return factor @ factor.transpose(0, 2, 1)
