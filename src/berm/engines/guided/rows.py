"""A model's true log likelihood, row by row, for batches of parameters."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from berm.arrays import Array
from berm.engines.collapsed.products import Factor
from berm.families.maths import NUMPY
from berm.model.likelihood import RowData, distribution_parameters, linear_columns, log_likelihood, pooled
from berm.model.spec import ModelSpec


class RowLikelihood:
    """A row depends on the parameters through its linear predictors and through a few *direct* ones, such as sigma."""

    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec
        self.design, counts = pooled(spec.design)
        self.counts = counts[:, None] if (counts > 1).any() else None
        self.count = len(counts)
        self.data = RowData.fitted(self.design, (-1, 1))
        self.names = (*spec.coefficients, *spec.auxiliaries)
        self.columns = [linear_columns(predictor) for predictor in self.design.predictors]
        self.x = [(self.design.x - spec.design.centres)[:, columns] for columns in self.columns]
        self.direct = [i for i in range(len(self.names)) if not any(i in columns for columns in self.columns)]
        # For each grouping: the predictor of each coefficient, and each predictor's sparse design.
        self.owners = [
            np.array([self.design.predictors.index(grouping.effect_of(k)[0]) for k in range(len(grouping.coefs))])
            for grouping in self.design.groupings
        ]
        self.z = self._sparse_designs()

    def _sparse_designs(self) -> list[dict[int, Array]]:
        return [
            {k: Factor(codes, z * (owners == k), len(grouping.levels)).matrix() for k in set(owners.tolist())}
            for grouping, z, codes, owners in zip(
                self.design.groupings, self.design.z, self.design.codes, self.owners, strict=True
            )
        ]

    def linear(self, values: Array, effects: Sequence[Array]) -> list[Array]:
        """Each predictor, (rows, batch), from (parameters, batch) and each grouping's (coefs, levels, batch)."""
        etas = [x @ values[columns] for x, columns in zip(self.x, self.columns, strict=True)]
        for designs, effect in zip(self.z, effects, strict=True):
            for k, z in designs.items():
                etas[k] += z @ effect.reshape(z.shape[1], -1)
        return etas

    def __call__(self, etas: Sequence[Array], direct: Array) -> Array:
        """(rows, batch), with NaN or minus infinity where the parameters are impossible."""
        values = {self.names[i]: value for i, value in zip(self.direct, direct, strict=True)}
        parameters = distribution_parameters(NUMPY, self.spec, etas, values, self.data)
        result = np.broadcast_to(log_likelihood(NUMPY, self.spec, parameters, values, self.data), etas[0].shape)
        if steps := [values[a] < values[b] for names in self.spec.ordered for a, b in pairwise(names)]:
            result = result + np.where(np.all(steps, axis=0), 0, -np.inf)
        return result if self.counts is None else result * self.counts
