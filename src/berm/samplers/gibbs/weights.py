"""Small steps that all updates share. The first axis is the chain."""

from collections.abc import Sequence

import numpy as np

from berm.arrays import Array
from berm.priors.distributions import Distribution


class LogPrior:
    """The joint log density of independent parameters, (chains, parameters). Equal priors take one call."""

    def __init__(self, priors: Sequence[Distribution]) -> None:
        self.columns = {prior: [i for i, other in enumerate(priors) if other == prior] for prior in priors}

    def __call__(self, values: Array) -> Array:
        return sum(
            (prior.logpdf(values[:, own]).sum(axis=1) for prior, own in self.columns.items()), np.zeros(len(values))
        )


def accepted(log_ratio: Array, rng: np.random.Generator) -> Array:
    return log_ratio > -rng.exponential(size=len(log_ratio))


def draw_normal(precision: Array, pull: Array, rng: np.random.Generator) -> Array:
    """With the mean `precision^-1 pull`."""
    noise = np.linalg.cholesky(precision) @ rng.standard_normal((*pull.shape, 1))
    return np.linalg.solve(precision, pull[..., None] + noise)[..., 0]
