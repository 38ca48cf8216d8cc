"""A model's true log likelihood, row by row, for batches of parameters."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from itertools import pairwise

import numpy as np

from berm.arrays import Array
from berm.design.replay import subset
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
        self._use_data()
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

    def _use_data(self) -> None:
        self.data, self._data_by_copy = RowData.fitted(self.design, (-1, 1)), RowData.fitted(self.design, (-1, 1, 1))

    def part(self, positions: Array, grouping: int | None, levels: slice) -> "RowLikelihood":
        """Some rows. The grouping keeps only this range of its levels, and the others keep all."""
        part, groupings = copy(self), list(self.design.groupings)
        codes = [codes[positions] for codes in self.design.codes]
        if grouping is not None:
            groupings[grouping] = groupings[grouping].with_levels(np.arange(levels.start, levels.stop))
            codes[grouping] -= levels.start
        rows = subset(replace(self.design, groupings=(), codes=()), positions)
        part.design = replace(rows, groupings=tuple(groupings), codes=tuple(codes))
        part.counts, part.count = None if self.counts is None else self.counts[positions], len(positions)
        part.x, part.z = [x[positions] for x in self.x], part._sparse_designs()
        part._use_data()
        return part

    def _sparse_designs(self) -> list[dict[int, Array]]:
        return [
            {k: Factor(codes, z * (owners == k), len(grouping.levels)).matrix() for k in set(owners.tolist())}
            for grouping, z, codes, owners in zip(
                self.design.groupings, self.design.z, self.design.codes, self.owners, strict=True
            )
        ]

    def linear(self, values: Array, effects: Sequence[Array]) -> list[Array]:
        """Each predictor, (rows, batch), from (parameters, batch) and each grouping's (coefs, levels, batch)."""
        etas = [x.dot(values[columns]) for x, columns in zip(self.x, self.columns, strict=True)]
        for designs, effect in zip(self.z, effects, strict=True):
            for k, z in designs.items():
                etas[k] += z @ effect.reshape(z.shape[1], -1)
        return etas

    def __call__(self, etas: Sequence[Array], direct: Array) -> Array:
        """(rows, batch) or (rows, copies, batch), with NaN or minus infinity where the parameters are impossible."""
        shape = np.broadcast_shapes(*(eta.shape for eta in etas))
        data = self.data if len(shape) == 2 else self._data_by_copy
        values = {self.names[i]: value for i, value in zip(self.direct, direct, strict=True)}
        parameters = distribution_parameters(NUMPY, self.spec, etas, values, data)
        result = log_likelihood(NUMPY, self.spec, parameters, values, data)
        if not np.all(steps := [values[a] < values[b] for names in self.spec.ordered for a, b in pairwise(names)]):
            result = result + np.where(np.all(steps, axis=0), 0, -np.inf)
        if self.counts is not None:
            result = result * (self.counts if len(shape) == 2 else self.counts[..., None])
        return result if np.shape(result) == shape else np.broadcast_to(result, shape)
