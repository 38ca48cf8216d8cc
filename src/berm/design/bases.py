"""Polynomial and spline bases. Each is learned once, as plain numbers, and then applies to any data."""

import numpy as np

from berm.arrays import Array


def learn_polynomials(x: Array, degree: int) -> tuple[list[float], list[float]]:
    """The shifts and scales of the three-term recurrence for polynomials that are orthonormal over `x`."""
    shifts: list[float] = []
    scales = [float(np.sqrt(len(x)))]
    previous, current = np.zeros(len(x)), np.ones(len(x)) / scales[0]
    for _ in range(degree):
        shifts.append(float(x @ current**2))
        following = (x - shifts[-1]) * current - scales[-1] * previous
        scales.append(float(np.linalg.norm(following)))
        previous, current = current, following / scales[-1]
    return shifts, scales


def polynomials(x: Array, shifts: list[float], scales: list[float]) -> Array:
    columns = [np.zeros(len(x)), np.ones(len(x)) / scales[0]]
    for shift, scale, next_scale in zip(shifts, scales, scales[1:], strict=False):
        columns.append(((x - shift) * columns[-1] - scale * columns[-2]) / next_scale)
    return np.column_stack(columns[2:])


def splines(x: Array, knots: list[float], degree: int) -> Array:
    from scipy.interpolate import BSpline

    return BSpline(knots, np.eye(len(knots) - degree - 1), degree)(x)
