"""What the adaptive samplers need of a density."""

from typing import Protocol

from berm.arrays import Array
from berm.errors import UnsupportedError


class Target(Protocol):
    """A log density on unbounded coordinates, evaluated in batches.

    It may be an unbiased estimate, driven by standard normal noise. Sampling point and noise together is then still
    exact (Andrieu and Roberts, 2009).
    """

    starts: Array  # (guesses, dims)
    scale_axes: list[int]  # the coordinates that are logs of scales
    noise_dims: int
    cost: float  # rough seconds an evaluation, from the problem's size so that no result depends on a clock

    def __call__(self, x: Array, noise: Array) -> Array:
        """(batch, dims) and (batch, noise_dims) to (batch,); minus infinity outside the support."""


class PoorProposalError(UnsupportedError):
    """No proposal came close enough to the density for its weights to be trusted."""
