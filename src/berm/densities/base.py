"""What the adaptive samplers need of a density."""

from typing import Protocol

import numpy as np

from berm.arrays import Array
from berm.errors import UnsupportedError

MOST_CELLS = 60_000_000  # of noise that a sampler may keep


class Target(Protocol):
    """A log density on unbounded coordinates, evaluated in batches.

    It may be an unbiased estimate that rests on random noise. Sampling point and noise together is then still exact
    (Andrieu and Roberts, 2009).
    """

    starts: Array  # (guesses, dims)
    scale_axes: list[int]  # the coordinates that are logs of scales
    noise_dims: int
    noise_efficiency: float  # the most that importance sampling can reach, given the noise
    cost: float  # rough seconds an evaluation, from the problem's size so that no result depends on a clock

    def estimate(self, x: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """For (batch, dims): the log density, minus infinity outside the support, and its (batch, noise_dims) noise."""

    def smooth(self, x: Array) -> Array:
        """Nearly the same log density without the noise, for finding modes."""


class PoorProposalError(UnsupportedError):
    """No proposal came close enough to the density for its weights to be trusted."""
