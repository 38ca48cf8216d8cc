"""Maps between unbounded coordinates and values in an interval."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from berm.arrays import Array
from berm.maths import Maths, Tensor


class Scale(NamedTuple):
    """A line of slope `unit`, which a sinh bends from about `reach` on to give heavy tails exponential ones.

    It serves the whole line, from `centre`. Beside one bound it follows a softplus if it `softens`; else a log serves.
    """

    centre: float = 0.0
    unit: float = 1.0
    reach: float = math.inf
    softens: bool = False

    def stretch(self, m: Maths, x: Tensor) -> tuple[Tensor, Tensor]:
        if self.reach == math.inf:
            return self.unit * x, math.log(self.unit)
        angle = x * (self.unit / self.reach)
        log_cosh = m.softplus(2 * angle) - angle - math.log(2)
        return self.reach / 2 * (m.expm1(angle) - m.expm1(-angle)), log_cosh + math.log(self.unit)

    def shrink(self, distance: Array) -> Array:
        return (distance if self.reach == math.inf else self.reach * np.arcsinh(distance / self.reach)) / self.unit


def is_bound(end: Tensor) -> bool:
    """An end is infinite for a whole batch or for none of it."""
    return not isinstance(end, float | np.ndarray) or bool(np.isfinite(end).any())


class Interval(NamedTuple):
    lower: Tensor
    upper: Tensor
    scale: Scale = Scale()

    def within(self, m: Maths, lower: Tensor, upper: Tensor) -> "Interval":
        ends = [
            tighter(own, other) if is_bound(own) and is_bound(other) else other if is_bound(other) else own
            for own, other, tighter in ((self.lower, lower, m.maximum), (self.upper, upper, m.minimum))
        ]
        return Interval(ends[0], ends[1], self.scale)

    def decode(self, m: Maths, x: Tensor) -> tuple[Tensor, Tensor]:
        """The value and the log Jacobian, which is NaN where the interval is empty."""
        has_lower, has_upper = is_bound(self.lower), is_bound(self.upper)
        if has_lower and has_upper:
            width = self.upper - self.lower
            return self.lower + width * m.expit(x), m.log(width) + x - 2 * m.softplus(x)
        if not (has_lower or has_upper):
            distance, log_jacobian = self.scale.stretch(m, x)
            return self.scale.centre + distance, log_jacobian
        distance, log_jacobian = m.exp(x), x
        if self.scale.softens:
            distance, log_slope = self.scale.stretch(m, m.softplus(x))
            log_jacobian = log_slope + x - m.softplus(x)
        return self.lower + distance if has_lower else self.upper - distance, log_jacobian

    def encode(self, value: Array, margin: float | Array) -> Array:
        """The coordinate of a value. One outside the interval is moved `margin` inside."""
        lower, upper = self.lower, self.upper
        inward = np.minimum(margin, (upper - lower) / 2)
        value = np.where(value <= lower, lower + inward, np.where(value >= upper, upper - inward, value))
        if is_bound(lower) and is_bound(upper):
            return np.log(value - lower) - np.log(upper - value)
        if not (is_bound(lower) or is_bound(upper)):
            return self.scale.shrink(value - self.scale.centre)
        distance = value - lower if is_bound(lower) else upper - value
        if not self.scale.softens:
            return np.log(distance)
        return (soft := self.scale.shrink(distance)) + np.log(-np.expm1(-soft))


def truncated_normal(lower: Array, upper: Array, noise: Array) -> tuple[Array, Array]:
    """A standard normal draw within bounds, made from an unbounded one, and the log probability of the bounds."""
    sign = np.where(lower > -upper, -1.0, 1.0)  # work in the lower tail, where the CDF keeps its digits
    near, far = (
        special.log_ndtr(np.maximum(sign * lower, sign * upper)),
        special.log_ndtr(np.minimum(sign * lower, sign * upper)),
    )
    log_mass = near + np.log(-np.expm1(far - near))
    return sign * special.ndtri_exp(np.logaddexp(far, log_mass + special.log_ndtr(sign * noise))), log_mass
