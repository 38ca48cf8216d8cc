import math

import numpy as np

from berm.arrays import Array
from berm.families.base import NDT, Dpar, Family, Parameters, is_positive, probability
from berm.maths import LOG_ROOT_TAU, Maths, Tensor

_TERMS = 16


def log_density(m: Maths, y: Tensor, p: Parameters) -> Tensor:
    """By the two series of Navarro and Fuss (2009), each good to nine digits on its side of a scaled time of 0.5."""
    drift, start = p.mu * (1 - 2 * p.dec), p.dec + p.bias * (1 - 2 * p.dec)  # the upper boundary, by reflection
    time = m.maximum(y - p.ndt, 1e-100)
    early, late = m.minimum(time / p.bs**2, 0.5), m.maximum(time / p.bs**2, 0.5)
    # The terms k = -2 to 2 of the first series are products of two exponentials.
    near, far = m.exp(2 * (start - 1) / early), m.exp(-2 * (start + 1) / early)
    outer = (start - 4) * near**2 + (start + 4) * far**2
    images = start + (start - 2) * near + (start + 2) * far + near * far * outer
    # Reflection changes only the sign of the even terms of the second, so its sines need not be taken row by row.
    first, second, third = (k * m.sin(k * math.pi * p.bias) for k in (1, 2, 3))
    waves = first + (1 - 2 * p.dec) * second * m.exp(-1.5 * math.pi**2 * late) + third * m.exp(-4 * math.pi**2 * late)
    standard = m.where(
        time < 0.5 * p.bs**2,
        m.log(images) - start**2 / (2 * early) - 1.5 * m.log(early) - LOG_ROOT_TAU,
        m.log(math.pi * waves) - math.pi**2 / 2 * late,
    )
    density = standard - 2 * m.log(p.bs) - drift * p.bs * start - drift**2 * time / 2
    return m.where(y > p.ndt, density, -np.inf)


def draw(rng: np.random.Generator, p: Parameters) -> Array:
    """The time to either boundary, by steps to the edge of the widest centred interval (Tuerlinckx et al., 2001)."""
    drift, width, bias = (np.broadcast_to(value, p.eta.shape).ravel() for value in (p.mu, p.bs, p.bias))
    position, time = width * bias, np.zeros(drift.size)
    moving = np.flatnonzero(np.isfinite(position * drift))
    while moving.size:
        radius = np.minimum(position[moving], width[moving] - position[moving])
        time[moving] += radius**2 * _exit_time(rng, drift[moving] * radius)
        position[moving] += np.where(rng.logistic(size=moving.size) < 2 * drift[moving] * radius, radius, -radius)
        moving = moving[np.abs(position[moving] / width[moving] - 0.5) < 0.5 - 1e-12]
    return p.ndt + time.reshape(p.eta.shape)


def _exit_time(rng: np.random.Generator, drift: Array) -> Array:
    """From (-1, 1): an infinite sum of exponentials, whose small late terms are drawn as one gamma of equal moments."""
    z = np.maximum(np.abs(drift), 1e-3)
    total, mean, variance = np.zeros(z.size), np.tanh(z) / z, (np.tanh(z) - z * (1 - np.tanh(z) ** 2)) / z**3
    for k in range(_TERMS):
        scale = 2 / (((k + 0.5) * math.pi) ** 2 + z**2)
        total, mean, variance = total + rng.exponential(scale), mean - scale, variance - scale**2
    return total + rng.gamma(mean**2 / variance, variance / mean)


def mean(p: Parameters) -> Array:
    z = np.maximum(np.abs(2 * p.mu * p.bs), 1e-6)
    start = np.where(p.mu < 0, 1 - p.bias, p.bias)
    return p.ndt + 2 * p.bs**2 * (np.expm1(-z * start) / np.expm1(-z) - start) / z


FAMILY = Family(
    name="wiener",
    links=("identity", "log", "softplus", "squareplus"),
    support="positive",
    in_support=is_positive,
    log_density=log_density,
    draw=draw,
    mean=mean,
    dpars=(Dpar("bs", "gamma(1, 1)", "normal(-0.6, 1.3)"), NDT, probability("bias", 0.5)),
    needs="dec",
)
