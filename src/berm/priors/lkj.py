"""The LKJ prior, as independent partial correlations on a C-vine (Lewandowski, Kurowicka and Joe, 2009)."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from scipy import special

from berm.arrays import Array
from berm.maths import NUMPY, Maths, Tensor, dot
from berm.triangular import Lower, gram

_NEARLY_ONE = 1 - 1e-10  # keeps a factor invertible where a correlation is 1


def pairs(size: int) -> list[tuple[int, int]]:
    """The pairs (i, j) with i < j, in brms's order: by j, then by i."""
    return sorted(combinations(range(size), 2), key=lambda pair: pair[::-1])


def partial_shape(eta: float, size: int, row: int) -> float:
    """The `a` of the Beta(a, a) on (-1, 1) of a partial correlation of variable `row`, given those before it.

    Row 0 gives the marginal prior of every correlation.
    """
    return eta + (size - 2 - row) / 2


def partial_log_density(m: Maths, partial: Tensor, shape: float) -> Tensor:
    return (shape - 1) * m.log(_unexplained(partial)) - special.betaln(0.5, shape)


def _unexplained(partial: Tensor) -> Tensor:
    return 1 - _NEARLY_ONE * (partial * partial)


def factor(m: Maths, size: int, partial: Callable[[int, int, Tensor, Tensor], Tensor]) -> Lower:
    """The Cholesky factor of a correlation matrix.

    `partial(i, j, centre, radius)` gives each partial correlation. The correlation is `centre + radius` times that.
    """
    rows: Lower = [[1.0] for _ in range(size)]
    for i, j in pairs(size):
        left = rows[j].pop()
        value = partial(i, j, dot(rows[i], rows[j]), rows[i][i] * left)
        rows[j] += [value * left, m.sqrt(_unexplained(value)) * left]
    return rows


def draw_correlations(eta: float, size: int, count: int, rng: np.random.Generator) -> list[Array]:
    """For each of the `pairs`."""
    shapes = [partial_shape(eta, size, row) for row in range(size)]
    matrix = gram(factor(NUMPY, size, lambda i, *_: 2 * rng.beta(shapes[i], shapes[i], count) - 1))
    return [matrix[j][i] for i, j in pairs(size)]
