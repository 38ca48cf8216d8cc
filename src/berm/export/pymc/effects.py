"""Group effects and their correlations."""

from collections.abc import Mapping, Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from berm.arrays import Array
from berm.export.pymc.backfit import GroupLikelihood
from berm.export.pymc.pilot import Pilot
from berm.export.pymc.variables import Tensor, double, product, pymc_name
from berm.model.names import cor_name, threshold_names
from berm.model.spec import ModelSpec
from berm.priors.lkj import pairs, partial_shape


def effect_name(spec: ModelSpec, g: int, k: int) -> str:
    grouping = spec.design.groupings[g]
    return pymc_name(f"r_{grouping.name}__{grouping.coefs[k]}")


def _decorrelated(likelihood: GroupLikelihood, cov: Array) -> tuple[GroupLikelihood, Array]:
    """A root of `cov` whose columns' weights the data leave about independent, and what the data say of these."""
    information, root = likelihood.information, np.linalg.cholesky(cov)
    totals = information.sum(axis=0)
    typical = (information / np.where(totals > 0, totals, 1)).sum(axis=1)
    basis = root @ np.linalg.eigh(root.T * typical @ root)[1]
    slopes = np.tensordot(basis.T, likelihood.slopes, 1)
    return GroupLikelihood(basis.T**2 @ information, basis.T @ likelihood.score, slopes), basis


class GroupEffects:
    """Adds one grouping's effects to the model on the context stack, a coefficient at a time and in order.

    Effect k is sd[k] * (L @ z)[k], where L is the Cholesky factor of its block's correlations and z is standard normal.
    The sampler moves an offset: z[k], standardised by its approximate posterior given the current sds, correlations and
    coefficients `beta`. That is the non-centred form where the data say little of an effect and the centred form where
    they say much, so it has neither's funnel. The change of variables is exact, however rough the approximation.
    """

    def __init__(
        self,
        spec: ModelSpec,
        pilot: Pilot,
        g: int,
        beta: Tensor,
        thresholds: Tensor = None,
        earlier: Mapping[int, Sequence[Tensor]] | None = None,
    ) -> None:
        """An ordinal model's `thresholds` and the effects of `earlier` groupings only improve the approximation."""
        self.earlier = earlier or {}
        self.spec, self.pilot, self.g, self.beta = spec, pilot, g, beta
        self.grouping = spec.design.groupings[g]
        self.names = list(spec.coefficients)
        if thresholds is not None:
            self.names += [name for response in spec.design.responses for name in threshold_names(response)]
            self.beta = pt.concatenate([beta, thresholds])
        self.likelihood, self.basis = pilot.groups[g], None
        if self.grouping.cov is not None:
            self.likelihood, self.basis = _decorrelated(self.likelihood, self.grouping.cov)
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
        name = f"{effect_name(self.spec, self.g, k)}_offset"
        information = self.likelihood.information[:, k].copy()
        if information.any():
            scale = pt.sqrt(1 + (sd * spread) ** 2 * information)
            shift = sd * spread * (information * sd * mean - self._score(k)) / scale
            z = (pm.Normal(name, shift, scale, shape=len(information)) - shift) / scale
        else:
            z = pm.Normal(name, shape=len(information))
        self.z.append(z)
        effects = sd * (mean + spread * z)
        return effects if self.basis is None else product(self.basis, effects)

    def _score(self, k: int) -> Tensor:
        order = [*self.spec.coefficients, *self.spec.auxiliaries]
        slopes = self.likelihood.slopes[:, k, [order.index(name) for name in self.names]]
        starts = np.array([self.pilot.starts[name] for name in self.names])
        score = self.likelihood.score[:, k].copy() - product(slopes, self.beta - starts)
        for parent in (parent for parent in self.likelihood.parents if parent.grouping in self.earlier):
            effects = self.earlier[parent.grouping][parent.coef][parent.levels]
            score -= (effects - parent.estimates) * parent.slopes[:, k].copy()
        return score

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
