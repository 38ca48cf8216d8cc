"""Rewriting a claim as linear constraints, under which a model can be integrated however far out they lie."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, special

from berm.formula.arithmetic import constant
from berm.formula.syntax import Binary, Call, Name, Node, Number, Paren, Unary, names_in, split, unwrap
from berm.inference.hypotheses.claims import Claim, Comparison
from berm.inference.hypotheses.vocabulary import Vocabulary
from berm.model.base import Spec
from berm.model.constraints import Constraint, Contradiction, Unknown, Weights, add, simplify

_INVERSES: dict[str, Callable[[float], Any]] = {  # of increasing functions
    "exp": np.log,
    "log": np.exp,
    "sqrt": lambda value: value**2 if value >= 0 else math.nan,
    "tanh": np.arctanh,
    "plogis": special.logit,
    "inv_logit": special.logit,
    "pnorm": special.ndtri,
}


class Linear(NamedTuple):
    weights: Weights
    offset: float

    def plus(self, other: "Linear", factor: float) -> "Linear":
        return Linear(add(self.weights, other.weights, factor), self.offset + factor * other.offset)


Pieces = list[tuple[Constraint, ...]]
_ZERO = Linear({}, 0.0)
_MOST_FACTORS = 3


def linear(node: Node, vocabulary: Vocabulary) -> Linear | None:
    if not names_in(node):
        return Linear({}, constant(node))
    match node:
        case Name(name):
            return Linear(vocabulary[name], 0.0)
        case Paren(inner) | Unary("+", inner):
            return linear(inner, vocabulary)
        case Unary("-", inner):
            return linear(Binary("-", Number(0), inner), vocabulary)
        case Binary(op, left, right) if (a := linear(left, vocabulary)) and (b := linear(right, vocabulary)):
            if op in ("+", "-"):
                return a.plus(b, 1 if op == "+" else -1)
            if op == "*" and not (a.weights and b.weights):
                return _ZERO.plus(a, b.offset) if a.weights else _ZERO.plus(b, a.offset)
            if op == "/" and not b.weights and b.offset:
                return _ZERO.plus(a, 1 / b.offset)
    return None


def support(spec: Spec, parameter: Unknown) -> tuple[float, float]:
    if isinstance(parameter, str) and (prior := spec.distributions.get(parameter)):
        return prior.lower, prior.upper
    return (-1.0, 1.0) if parameter in spec.cors else (0.0, 1.0) if parameter in spec.shares else (-math.inf, math.inf)


def extent(spec: Spec, weights: Weights) -> tuple[float, float]:
    """The least and greatest value that the priors allow a weighted sum."""
    ends = [sorted(weight * bound for bound in support(spec, key)) for key, weight in weights.items()]
    return sum(low for low, _ in ends), sum(high for _, high in ends)


def as_points(claim: Claim) -> list[Constraint] | None:
    """Its equations, if all are linear."""
    forms = [linear(one.difference, claim.vocabulary) for one in claim.comparisons if one.sign == "="]
    return [Constraint(form.weights, -form.offset, -form.offset) for form in forms if form] if all(forms) else None


def as_intervals(spec: Spec, claim: Claim) -> list[Constraint] | None:
    """Its inequalities, if all can be made linear."""
    parts = [_solve(spec, claim.vocabulary, one) for one in claim.comparisons if one.sign != "="]
    return [row for part in parts for row in part or ()] if all(parts) else None


def as_sides(spec: Spec, claim: Claim) -> tuple[Pieces, Pieces] | None:
    """The disjoint regions in which inequalities hold, and those in which they do not."""
    if region := _as_region(spec, claim):
        rows = possible(spec, region[0])
        inside, outside = ([], [()]) if rows is None else ([rows], complement(spec, rows))
        return (inside, outside) if region[1] else (outside, inside)
    # The sign of a product, such as an indirect effect, is settled by the signs of its factors.
    (left, sign, right), *others = claim.comparisons
    forms = [form for part in split(left, "*") if (form := linear(part, claim.vocabulary))]
    if others or right != Number(0) or not len(forms) == len(split(left, "*")) <= _MOST_FACTORS:
        return None
    sides: dict[bool, Pieces] = {True: [], False: []}
    for signs in product((1, -1), repeat=len(forms)):
        signed = [_ZERO.plus(form, one) for form, one in zip(forms, signs, strict=True)]
        if (rows := possible(spec, [Constraint(form.weights, -form.offset, math.inf) for form in signed])) is not None:
            sides[(math.prod(signs) > 0) == (sign == ">")].append(rows)
    return sides[True], sides[False]


def _as_region(spec: Spec, claim: Claim) -> tuple[list[Constraint], bool] | None:
    """Constraints that hold exactly where the claim does (True) or where it does not (False)."""
    if (rows := as_intervals(spec, claim)) is not None:
        return rows, True
    left, sign, right = claim.comparisons[0]
    if len(claim.comparisons) == 1 and (opposite := _solve(spec, claim.vocabulary, Comparison(right, sign, left))):
        return opposite, False
    return None


def _solve(spec: Spec, vocabulary: Vocabulary, comparison: Comparison) -> list[Constraint] | None:
    def above(node: Node, sign: float, bound: float) -> list[Constraint] | None:
        """Constraints for `sign * (node - bound) > 0`."""
        if not math.isfinite(bound):
            return None
        if form := linear(node, vocabulary):
            return [Constraint(_ZERO.plus(form, sign).weights, sign * (bound - form.offset), math.inf)]
        match unwrap(node):
            case Call(name, ((None, inner),)) if name in _INVERSES:
                with np.errstate(all="ignore"):
                    return above(inner, sign, float(_INVERSES[name](bound)))
            case Call("abs", ((None, inner),)) if sign < 0:
                upper, lower = above(inner, -1, bound), above(inner, 1, -bound)
                return upper + lower if upper and lower else None
            case Binary("+" | "-" as op, inner, number) if not names_in(number):
                return above(inner, sign, bound + constant(number) * (1 if op == "-" else -1))
            case Binary("/", top, bottom) if (form := linear(bottom, vocabulary)) and linear(top, vocabulary):
                if extent(spec, form.weights)[0] + form.offset >= 0:  # as for an effect over sigma
                    return above(Binary("-", top, Binary("*", Number(bound), Paren(bottom))), sign, 0)
        return None

    left, sign, right = comparison
    direction = 1 if sign == ">" else -1
    if not names_in(left):
        return above(right, -direction, constant(left))
    return above(comparison.difference, direction, 0)


def possible(spec: Spec, rows: Sequence[Constraint]) -> tuple[Constraint, ...] | None:
    """Simplified, less any intervals that always hold, or None if the priors' bounds leave those no volume."""
    try:
        simplified = simplify(spec, rows)
    except Contradiction:
        return None
    points, intervals = ([row for row in simplified if row.is_point == kind] for kind in (True, False))
    extents = [extent(spec, row.weights) for row in intervals]
    if any(high <= row.lower or row.upper <= low for row, (low, high) in zip(intervals, extents, strict=True)):
        return None
    binding = [row for row, (low, high) in zip(intervals, extents, strict=True) if low < row.lower or row.upper < high]
    together = [*binding, *(() if points else _standing(spec, binding))]
    return (*points, *binding) if len(together) < 2 or _has_interior(spec, together) else None


def _standing(spec: Spec, rows: Sequence[Constraint]) -> list[Constraint]:
    """What the priors impose jointly on the parameters of these rows: an order, or a last share above zero."""
    keys = {key for row in rows for key in row.weights}
    steps = [pair for names in spec.orderings if keys & set(names) for pair in pairwise(names)]
    sums = [Constraint(dict.fromkeys(names[:-1], 1.0), -math.inf, 1.0) for names in spec.sums if keys & set(names)]
    return [*(Constraint({low: -1.0, high: 1.0}, 0.0, math.inf) for low, high in steps), *sums]


def _has_interior(spec: Spec, rows: Sequence[Constraint]) -> bool:
    keys = list(dict.fromkeys(key for row in rows for key in row.weights))
    rows = [*rows, *(Constraint({key: 1.0}, *support(spec, key)) for key in keys)]
    matrix = np.array([[row.weights.get(key, 0.0) for key in keys] for row in rows])
    limits = np.array([[row.upper, -row.lower] for row in rows]).T.ravel()
    finite = np.isfinite(limits)
    unit = np.abs(limits[finite & (limits != 0)]).min(initial=1.0)
    # Maximise a margin that every inequality must clear.
    sides = np.column_stack([np.vstack([matrix, -matrix])[finite], np.ones(finite.sum())])
    bounds = [*[(None, None)] * len(keys), (None, 1)]
    return bool(optimize.linprog([*[0] * len(keys), -1], sides, limits[finite] / unit, bounds=bounds).x[-1] > 1e-9)


def complement(spec: Spec, rows: Sequence[Constraint]) -> Pieces:
    """Disjoint regions that cover all else: in each, a different bound is the first to be broken."""
    pieces = [
        possible(spec, [*rows[:i], Constraint(row.weights, lower, upper)])
        for i, row in enumerate(rows)
        for lower, upper in ((-math.inf, row.lower), (row.upper, math.inf))
        if lower < upper
    ]
    return [piece for piece in pieces if piece is not None]
