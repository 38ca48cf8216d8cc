"""Rows in blocks, so that a wide batch stays in the processor's cache however many rows there are."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from berm.arrays import Array
from berm.engines.collapsed.products import Factor
from berm.engines.guided.rows import RowLikelihood


class Block:
    """The rows at `positions`, which are all those of a range of one grouping's levels."""

    def __init__(self, rows: RowLikelihood, positions: Array, grouping: int | None, levels: slice) -> None:
        self.positions, self.grouping, self.levels = positions, grouping, levels
        self.rows = rows.part(positions, grouping, levels)

    def linear(self, values: Array, effects: Sequence[Array]) -> list[Array]:
        return self.rows.linear(values, [e[:, self.levels] if g == self.grouping else e for g, e in enumerate(effects)])

    @cached_property
    def _factor(self) -> Factor:
        assert self.grouping is not None
        design = self.rows.design
        return Factor(design.codes[self.grouping], design.z[self.grouping], self.levels.stop - self.levels.start)

    def _summing(self, weights: Array) -> Array:
        return replace(self._factor, z=weights[:, None]).matrix().T.tocsr()

    @cached_property
    def sums(self) -> Array:
        """The sparse matrix that sums each level's rows."""
        return self._summing(np.ones(self.rows.count))

    @cached_property
    def first(self) -> list[Array]:
        """The same, weighted by each of the grouping's columns."""
        return [self._summing(column) for column in self._factor.z.T]

    @cached_property
    def second(self) -> list[list[Array]]:
        """And by each product of two."""
        return [[self._summing(a * b) for b in self._factor.z.T] for a in self._factor.z.T]

    def moved(self, etas: Sequence[Array], direct: Array, moves: Array) -> Array:
        """Each level's log likelihood, (levels, copies, batch), after moves of (coefs, all levels, copies, batch).

        The copies have an axis of their own, so what does not depend on the effects is computed once.
        """
        assert self.grouping is not None
        moves, moved = moves[:, self.levels], [eta[:, None] for eta in etas]
        for k, z in self.rows.z[self.grouping].items():
            shifted = (z @ moves.reshape(z.shape[1], -1)).reshape(-1, *moves.shape[2:])
            moved[k] = np.add(shifted, moved[k], out=shifted)
        return (self.sums @ self.rows(moved, direct).reshape(self.rows.count, -1)).reshape(moves.shape[1:])


def blocks_of(rows: RowLikelihood, grouping: int | None, size: int) -> list[Block]:
    """Of about `size` rows each, with no level of the grouping divided."""
    codes = np.arange(rows.count) if grouping is None else rows.design.codes[grouping]
    count = rows.count if grouping is None else len(rows.design.groupings[grouping].levels)
    order = np.argsort(codes, kind="stable")
    firsts = codes[order[np.linspace(0, rows.count, max(1, round(rows.count / size)), endpoint=False, dtype=int)]]
    levels = [0, *np.unique(firsts)[1:].tolist(), count]
    spans = pairwise(np.searchsorted(codes[order], levels))
    return [
        Block(rows, order[start:stop], grouping, slice(*ends))
        for (start, stop), ends in zip(spans, pairwise(levels), strict=True)
    ]
