"""Sets of standardised draws of a level's effects. Each draw is random, and together they cover the normal evenly."""

import math

import numpy as np

from berm.arrays import Array

# By the number of coefs and of points: a lattice's generator, and the scale that gave the evenest weights.
_LATTICES = {
    (1, 3): ((1,), 1.25),
    (1, 5): ((1,), 1.15),
    (1, 9): ((1,), 1.3),
    (1, 17): ((1,), 1.6),
    (2, 5): ((1, 2), 1.3),
    (2, 8): ((1, 3), 1.25),
    (2, 13): ((1, 5), 1.2),
    (2, 34): ((1, 13), 1.4),
    (3, 14): ((1, 3, 5), 1.25),
    (3, 38): ((1, 7, 11), 1.25),
}


def useful_counts(coefs: int) -> list[int]:
    on_lattices = [count for dims, count in _LATTICES if dims == coefs]
    return [count for count in (1, 2, 4, 8, 16, 32) if count < 0.7 * min(on_lattices, default=math.inf)] + on_lattices


def draw_copies(coefs: int, levels: int, copies: int, batch: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The draws, (coefs, levels, copies, batch), and the log of each one's density times `(2 pi)^(coefs / 2)`."""
    return (_on_lattice if (coefs, copies) in _LATTICES else _mirrored)(coefs, levels, copies, batch, rng)


def _on_lattice(coefs: int, levels: int, copies: int, batch: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Logistic draws from a randomly shifted lattice (Cranley and Patterson, 1976), a random quadrature rule."""
    generator, scale = _LATTICES[coefs, copies]
    points = np.outer(generator, np.arange(copies)) % copies / copies
    below = rng.random((coefs, levels, 1, batch)) + points[:, None, :, None]
    below -= np.floor(below)
    above = 1 - below
    density = np.prod(below * above, axis=0) * (math.sqrt(2 * math.pi) / scale) ** coefs
    return scale * np.log(below / above), np.log(density)


def _mirrored(coefs: int, levels: int, copies: int, batch: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Multivariate t draws in opposite pairs, which cancel most of the noise from skew and from a misplaced centre."""
    pairs = max(1, copies // 2)
    df = 4 + 6 * math.sqrt(coefs * levels / pairs)  # as heavy as costs little over all the levels
    noise = rng.standard_normal((coefs, levels, pairs, batch)) / np.sqrt(rng.chisquare(df, (levels, pairs, batch)) / df)
    half = (df + coefs) / 2
    constant = math.lgamma(half) - math.lgamma(df / 2) - coefs / 2 * math.log(df / 2)
    log_density = constant - half * np.log1p(np.sum(noise**2, axis=0) / df)
    if copies == 1:
        return noise, log_density
    return np.concatenate([noise, -noise], axis=2), np.concatenate([log_density, log_density], axis=1)
