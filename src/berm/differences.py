"""Finite differences. A function takes a batch of points, so that a whole stencil is one call."""

from collections.abc import Callable

import numpy as np

from berm.arrays import Array

Batched = Callable[[Array], Array]


def changes(function: Batched, x: Array, steps: Array) -> tuple[Array, Array]:
    """The function at `x`, and its change over each row of `steps`, by central differences."""
    values = function(np.vstack([x, x + steps, x - steps]))
    with np.errstate(invalid="ignore"):
        return values[0], (values[1 : 1 + len(steps)] - values[1 + len(steps) :]) / 2


def second_changes(function: Batched, x: Array, steps: Array, beyond: float) -> tuple[float, Array, Array]:
    """A scalar function at `x`, with its gradient and Hessian in units of a step along each axis.

    Where the function is not finite, it counts as having changed by `beyond`.
    """
    axes, (first, second) = np.diag(steps), np.triu_indices(len(x), 1)
    values = function(np.vstack([x, x + axes, x - axes, x + axes[first] + axes[second]]))
    with np.errstate(invalid="ignore"):
        rises = np.where(np.isfinite(values), values - values[0], beyond)
    up, down, across = np.split(rises[1:], [len(x), 2 * len(x)])
    hessian = np.diag(up + down)
    hessian[first, second] = hessian[second, first] = across - up[first] - up[second]
    return values[0], (up - down) / 2, hessian
