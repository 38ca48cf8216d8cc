"""Grouping factors: their levels and their coefficients."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from berm.arrays import Array
from berm.design.contrasts import Coding
from berm.design.data import Value
from berm.design.factors import collation_key
from berm.design.matrix import Layout, make_layout
from berm.design.names import distinct
from berm.errors import FormulaError
from berm.formula.model import GroupTerm
from berm.formula.syntax import Node

Key = tuple[str, ...]  # a level, as its labels in each of the grouping's factors


@dataclass(frozen=True, eq=False)
class Grouping:
    """All the group terms that share a grouping factor."""

    name: str
    factors: tuple[str, ...]
    keys: tuple[Key, ...]
    terms: tuple[GroupTerm, ...]
    layouts: tuple[Layout, ...]  # one for each term

    @cached_property
    def levels(self) -> tuple[str, ...]:
        joined = ["_".join(key) for key in self.keys]
        return distinct(joined, [":".join(key) for key in self.keys])

    @cached_property
    def coefs(self) -> tuple[str, ...]:
        return tuple(name for layout in self.layouts for name in layout.names)

    @cached_property
    def blocks(self) -> tuple[range, ...]:
        """The sets of coefficients that are correlated with each other."""
        blocks: list[range] = []
        for term, layout in zip(self.terms, self.layouts, strict=True):
            start = blocks[-1].stop if blocks else 0
            whole = range(start, start + len(layout.names))
            blocks += [whole] if term.correlated else [range(i, i + 1) for i in whole]
        return tuple(blocks)


def combine(factors: Sequence[pd.Categorical]) -> tuple[Array, tuple[Key, ...]]:
    """Each row's combination of levels, numbered among those that occur, and these combinations."""
    codes = np.zeros(len(factors[0]), np.int64)
    for factor in factors:
        codes, _ = pd.factorize(codes * len(factor.categories) + factor.codes, sort=True)
    example_rows = np.empty(codes.max() + 1, int)
    example_rows[codes] = np.arange(len(codes))
    keys = list(zip(*(factor.categories.to_numpy()[factor.codes[example_rows]] for factor in factors), strict=True))
    if len(factors) == 1:
        return codes, tuple(keys)
    order = sorted(range(len(keys)), key=lambda i: collation_key("_".join(keys[i])))  # brms sorts the joined names
    return np.argsort(order)[codes], tuple(keys[i] for i in order)


def make_grouping(
    terms: Sequence[GroupTerm], keys: tuple[Key, ...], values: Mapping[Node, Value], codings: Mapping[Node, Coding]
) -> Grouping:
    layouts = tuple(make_layout(term.effects, values, codings) for term in terms)
    grouping = Grouping(terms[0].group, terms[0].factors, keys, tuple(terms), layouts)
    if repeated := [name for name in grouping.coefs if grouping.coefs.count(name) > 1]:
        raise FormulaError(
            f"'{repeated[0]}' varies by '{grouping.name}' in two group terms. "
            f"Keep it in one; (0 + x | {grouping.name}) is a slope without an intercept."
        )
    return grouping
