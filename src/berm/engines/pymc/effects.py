"""Group effects and their correlations."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from berm.engines.pymc.pilot import Pilot
from berm.engines.pymc.variables import Tensor, double, product, pymc_name
from berm.model.spec import ModelSpec, cor_name, sd_name
from berm.priors.lkj import pairs, partial_shape


def effect_name(spec: ModelSpec, g: int, k: int) -> str:
    grouping = spec.design.groupings[g]
    return pymc_name(f"r_{grouping.name}__{grouping.coefs[k]}")


class GroupEffects:
    """Adds one grouping's effects to the model on the context stack, a coefficient at a time and in order.

    Effect k is sd[k] * (L @ z)[k], where L is the Cholesky factor of its block's correlations and z is standard normal.
    The sampler moves an offset. Where the centring is 0 that is z[k]. Where it is 1 it is the effect in fixed units,
    plus the part of the coefficients `beta` that the data cannot tell from it, which frees `beta` to move alone.
    """

    def __init__(self, spec: ModelSpec, pilot: Pilot, g: int, beta: Tensor) -> None:
        self.spec, self.pilot, self.g, self.beta = spec, pilot, g, beta
        self.grouping = spec.design.groupings[g]
        self.z: list[Tensor] = []
        self.factor: list[list[Tensor]] = []  # the rows of the current block's L, up to the diagonal
        self.cors: dict[str, Tensor] = {}

    def add(self, sd: Tensor) -> Tensor:
        """The next coefficient's effects, by level."""
        k = len(self.z)
        block = next(block for block in self.grouping.blocks if k in block)
        if k == block.start:
            self._start_block(block)
        *loadings, spread = self.factor[k - block.start]
        mean = sum(loading * z for loading, z in zip(loadings, self.z[block.start :], strict=True))
        name, centring = f"{effect_name(self.spec, self.g, k)}_offset", self.pilot.centring[self.g][:, k].copy()
        if centring.any():
            unit = double(self.pilot.starts[sd_name(self.grouping, k)])
            shift = (centring * sd * mean + self._uptake(k)) / unit
            scale = pt.exp(centring * pt.log(sd * spread / unit))
            z = (pm.Normal(name, shift, scale, shape=len(centring)) - shift) / scale
        else:
            z = pm.Normal(name, shape=len(centring))
        self.z.append(z)
        return sd * (mean + spread * z)

    def _uptake(self, k: int) -> Tensor:
        starts = np.array([self.pilot.starts[name] for name in self.spec.coefficients])
        return product(self.pilot.uptake[self.g][:, k], self.beta - starts)

    def _start_block(self, block: range) -> None:
        """An LKJ prior from Beta partial correlations, since pm.LKJCorr differs between PyMC's versions."""
        size = len(block)
        self.factor = [[double(1)] for _ in block]
        if size == 1:
            return
        shapes = double(np.array([partial_shape(self.spec.lkj(self.grouping), size, i) for i, _ in pairs(size)]))
        name = pymc_name(f"partial_cor_{self.grouping.name}__{self.grouping.coefs[block.start]}")
        shares = pm.Beta(name, shapes, shapes)
        for number, (_, j) in enumerate(pairs(size)):
            share, remaining = shares[number], self.factor[j].pop()
            self.factor[j] += [(2 * share - 1) * remaining, 2 * pt.sqrt(share * (1 - share)) * remaining]
        for i, j in pairs(size):
            terms = zip(self.factor[i], self.factor[j], strict=False)
            self.cors[cor_name(self.grouping, block[i], block[j])] = sum(first * second for first, second in terms)
