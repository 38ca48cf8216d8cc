"""Maps between unbounded coordinates and values in an interval."""

from typing import NamedTuple

import numpy as np
from scipy import special

from berm.arrays import Array


class Interval(NamedTuple):
    """Each bound is infinite for the whole batch or for none of it. `centre` and `scale` serve the whole line."""

    lower: Array | float
    upper: Array | float
    centre: float = 0.0
    scale: float = 1.0

    @property
    def bounded(self) -> tuple[bool, bool]:
        return bool(np.isfinite(self.lower).any()), bool(np.isfinite(self.upper).any())

    def decode(self, x: Array) -> tuple[Array, Array]:
        """The value and the log Jacobian, which is NaN where the interval is empty."""
        match self.bounded:
            case (True, True):
                width = self.upper - self.lower
                return self.lower + width * special.expit(x), np.log(width) - np.abs(x) - 2 * np.log1p(
                    np.exp(-np.abs(x))
                )
            case (True, False):
                return self.lower + np.exp(x), x
            case (False, True):
                return self.upper - np.exp(x), x
        # sinh gives a heavy-tailed prior the exponential tails that the other maps give.
        return self.centre + self.scale * np.sinh(x), np.log(self.scale * np.cosh(x))

    def encode(self, value: Array, margin: float) -> Array:
        """The coordinate of a value. One outside the interval is moved `margin` inside."""
        inward = np.minimum(margin, (self.upper - self.lower) / 2)
        value = np.where(
            value <= self.lower, self.lower + inward, np.where(value >= self.upper, self.upper - inward, value)
        )
        match self.bounded:
            case (True, True):
                return np.log(value - self.lower) - np.log(self.upper - value)
            case (True, False):
                return np.log(value - self.lower)
            case (False, True):
                return np.log(self.upper - value)
        return np.arcsinh((value - self.centre) / self.scale)


def truncated_normal(lower: Array, upper: Array, noise: Array) -> tuple[Array, Array]:
    """A standard normal draw within bounds, made from an unbounded one, and the log probability of the bounds."""
    sign = np.where(lower > -upper, -1.0, 1.0)  # work in the lower tail, where the CDF keeps its digits
    near, far = (
        special.log_ndtr(np.maximum(sign * lower, sign * upper)),
        special.log_ndtr(np.minimum(sign * lower, sign * upper)),
    )
    log_mass = near + np.log(-np.expm1(far - near))
    return sign * special.ndtri_exp(np.logaddexp(far, log_mass + special.log_ndtr(sign * noise))), log_mass
