"""A hypothesis as comparisons between expressions of parameters."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from berm.arrays import Array
from berm.errors import FormulaError, suggest
from berm.formula.arithmetic import compute
from berm.formula.parser import parse
from berm.formula.syntax import Binary, Name, Node, Number, Paren, names_in, split, substituted, walk
from berm.inference.hypotheses.vocabulary import Vocabulary
from berm.model.base import Spec
from berm.model.constraints import Unknown

_SIGNS = {"=": "=", "==": "=", "<": "<", "<=": "<", ">": ">", ">=": ">"}


class Comparison(NamedTuple):
    left: Node
    sign: str
    right: Node

    @property
    def difference(self) -> Node:
        return self.left if self.right == Number(0) else Binary("-", Paren(self.left), Paren(self.right))


@dataclass(frozen=True, eq=False)
class Claim:
    """All comparisons hold at once."""

    text: str
    comparisons: tuple[Comparison, ...]
    vocabulary: Vocabulary

    @property
    def is_point(self) -> bool:
        """Whether it has an equation, and so no volume."""
        return any(one.sign == "=" for one in self.comparisons)

    @cached_property
    def parameters(self) -> list[Unknown]:
        names = [name for comparison in self.comparisons for name in names_in(comparison.difference)]
        return list(dict.fromkeys(key for name in names for key in self.vocabulary[name]))

    @property
    def quantity(self) -> Node | None:
        """What to estimate: left less right, or the middle of an interval. Other compound claims have none."""
        if len(self.comparisons) == 1:
            return self.comparisons[0].difference
        sides = {side for left, _, right in self.comparisons for side in (left, right) if names_in(side)}
        return sides.pop() if len(sides) == 1 else None

    @property
    def label(self) -> str:
        """As brms writes it."""
        if len(self.comparisons) > 1:
            return self.text
        left, sign, right = self.comparisons[0]
        shown = f"({left})" if right == Number(0) else f"({left})-({right})"
        return f"{re.sub('[ `]', '', shown)} {sign} 0"

    def value(self, node: Node, draws: Mapping[Unknown, Array]) -> Array:
        return compute(node, lambda name: np.sum([w * draws[key] for key, w in self.vocabulary[name].items()], axis=0))

    def holds(self, draws: Mapping[Unknown, Array]) -> Array:
        """Which draws meet the inequalities."""
        tests = [self.value(Binary(sign, Paren(left), Paren(right)), draws) for left, sign, right in self.comparisons]
        if np.isnan(tests).any():
            raise FormulaError(f"'{self.text}' is undefined for some values that the parameters can take.")
        return np.all(tests, axis=0)


def read_claim(text: str, vocabulary: Vocabulary) -> Claim:
    tree = parse(text, [name for name in vocabulary if name in str(text)])
    for node in walk(tree):
        name = node.name if isinstance(node, Name) else str(node) if getattr(node, "op", "") == ":" else None
        if name is not None and name not in vocabulary:
            raise FormulaError(f"'{name}' in '{text}' is not a parameter of this class. {suggest(name, vocabulary)}")
    comparisons = [comparison for part in split(tree, "&", "&&") for comparison in _chain(part, text)]
    return Claim(" ".join(text.split()), tuple(comparisons), vocabulary)


def read_in_full(text: str, spec: Spec) -> tuple[str, Claim]:
    """A claim on the parameters and on the spec's further names, with its label."""
    vocabulary: Vocabulary = {name: {name: 1.0} for name in (*spec.distributions, *spec.cors, *spec.expressions)}
    stated = read_claim(text, vocabulary)

    def written_out(node: Node) -> Node:
        return substituted(
            node, lambda name: Paren(written_out(spec.expressions[name])) if name in spec.expressions else Name(name)
        )

    def by_sign(side: Node, other: Node) -> Node:
        return Name(spec.signs.get(side.name, side.name)) if isinstance(side, Name) and other == Number(0) else side

    signed = [Comparison(by_sign(left, right), sign, by_sign(right, left)) for left, sign, right in stated.comparisons]
    plain = tuple(Comparison(written_out(left), sign, written_out(right)) for left, sign, right in signed)
    if not all(names_in(comparison.difference) for comparison in plain):
        raise FormulaError(f"'{text}' is about a value that the model fixes.")
    return replace(stated, comparisons=tuple(signed)).label, replace(stated, comparisons=plain)


def _chain(node: Node, text: str) -> list[Comparison]:
    """`a < b < c` as `a < b` and `b < c`."""
    if not (isinstance(node, Binary) and node.op in _SIGNS):
        raise FormulaError(f"A hypothesis is comparisons with =, < or >, joined by &, such as 'x = 0'; got '{text}'.")
    earlier = _chain(node.left, text) if getattr(node.left, "op", "") in _SIGNS else []
    comparison = Comparison(earlier[-1].right if earlier else node.left, _SIGNS[node.op], node.right)
    if not names_in(comparison.difference):
        raise FormulaError(f"'{text}' compares numbers, not parameters.")
    return [*earlier, comparison]
