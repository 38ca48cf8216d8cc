import math

import numpy as np

from berm.arrays import Array
from berm.families.base import SIGMA, Dpar, Family, Parameters
from berm.families.links import DISTRIBUTION_FUNCTIONS, REAL
from berm.maths import NUMPY, Maths, Tensor

_ALPHA = Dpar(
    "alpha", "normal(0, 4)", "normal(0, 4)", ("identity", "log", "softplus", "squareplus"), -math.inf, typical=0
)


def _direct(m: Maths, p: Parameters) -> tuple[Tensor, Tensor, Tensor]:
    """Location, scale and delta. mu and sigma are the mean and the sd."""
    delta = p.alpha / m.sqrt(1 + p.alpha**2)
    scale = p.sigma / m.sqrt(1 - 2 / math.pi * delta**2)
    return p.mu - scale * delta * math.sqrt(2 / math.pi), scale, delta


def log_density(m: Maths, y: Tensor, p: Parameters) -> Tensor:
    location, scale, _ = _direct(m, p)
    z = (y - location) / scale
    return m.log_ndtr(p.alpha * z) - z**2 / 2 - m.log(scale) + 0.5 * math.log(2 / math.pi)


def log_tail(m: Maths, y: Tensor, p: Parameters, upper: bool) -> Tensor:
    location, scale, _ = _direct(m, p)
    z, sign = (y - location) / scale, -1 if upper else 1
    return m.log(m.maximum(m.ndtr(sign * z) - 2 * sign * m.owens_t(z, p.alpha), 1e-300))


def draw(rng: np.random.Generator, p: Parameters) -> Array:
    location, scale, delta = _direct(NUMPY, p)
    first, second = rng.standard_normal((2, *p.eta.shape))
    return location + scale * (delta * np.abs(first) + np.sqrt(1 - delta**2) * second)


FAMILY = Family(
    name="skew_normal",
    links=(*REAL, *DISTRIBUTION_FUNCTIONS),
    support="finite",
    in_support=np.isfinite,
    log_density=log_density,
    log_tail=log_tail,
    draw=draw,
    dpars=(SIGMA, _ALPHA),
    takes_se=True,
)
