"""Linear restrictions on a model's parameters: the nulls and regions that hypotheses integrate over."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from berm.errors import BermError
from berm.model.base import Spec


class Effect(NamedTuple):
    """One group effect, by its positions."""

    grouping: int
    level: int
    coef: int


Unknown = str | Effect
Weights = Mapping[Unknown, float]


@dataclass(frozen=True)
class Constraint:
    """`lower <= sum(weight * parameter) <= upper`; a point if the two are equal."""

    weights: Weights
    lower: float
    upper: float

    @property
    def is_point(self) -> bool:
        return self.lower == self.upper

    @property
    def pivot(self) -> Unknown:
        """After `simplify`: its last parameter, which has weight 1. Variances come first and group effects last."""
        return list(self.weights)[-1]

    def shifted(self, weights: Weights, by: float) -> "Constraint":
        return Constraint(weights, self.lower + by, self.upper + by)


def add(first: Weights, second: Weights, factor: float = 1.0) -> dict[Unknown, float]:
    """`first + factor * second`, without the terms that cancel."""
    total = dict(first)
    for key, weight in second.items():
        before = total.get(key, 0.0)
        total[key] = before + factor * weight
        if abs(total[key]) <= 1e-12 * abs(before):
            del total[key]
    return total


def _order(spec: Spec, constraints: Sequence[Constraint]) -> dict[Unknown, int]:
    """Among coefficients and thresholds, the one that moves a sum most is last. Another would bound a thin wedge."""
    units = spec.location_units
    sways = {
        name: max((abs(row.weights.get(name, 0)) for row in constraints), default=0) * unit
        for name, unit in units.items()
    }
    for names in spec.orderings:  # which are set in their own order
        sways |= dict.fromkeys(names, max(sways[name] for name in names))
    return {name: i for i, name in enumerate(sorted(spec.order, key=lambda name: sways.get(name, -1)))}


def simplify(spec: Spec, constraints: Iterable[Constraint]) -> tuple[Constraint, ...]:
    """An equivalent set that is free of constants, with parallel intervals merged and points in echelon form."""
    constraints = list(constraints)
    order = _order(spec, constraints)
    points = {
        name: Constraint({name: 1.0}, prior.lower, prior.upper)
        for name, prior in spec.distributions.items()
        if prior.is_constant
    }
    points |= {names[-1]: Constraint(dict.fromkeys(names, 1.0), 1.0, 1.0) for names in spec.sums}
    constants = set(points)

    def normalised(row: Constraint) -> Constraint:
        keys = sorted(row.weights, key=lambda key: (order.get(key, len(order)), key if isinstance(key, Effect) else ()))
        scale = row.weights[keys[-1]]
        lower, upper = sorted((row.lower / scale, row.upper / scale))
        return Constraint({key: row.weights[key] / scale for key in keys}, lower + 0.0, upper + 0.0)

    def without(row: Constraint, point: Constraint) -> Constraint:
        factor = -row.weights.get(point.pivot, 0.0)
        return row.shifted(add(row.weights, point.weights, factor), factor * point.lower) if factor else row

    solved: list[Constraint] = list(points.values())
    intervals: dict[tuple[object, ...], Constraint] = {}
    for stated in sorted(constraints, key=lambda row: not row.is_point):
        row = stated
        for point in solved:
            row = without(row, point)
        if not row.weights:
            if not (abs(row.lower) <= 1e-12 * abs(stated.lower) if stated.is_point else row.lower < 0 < row.upper):
                raise Contradiction
        elif (row := normalised(row)).is_point:
            solved = [*(normalised(without(point, row)) for point in solved), row]
        else:
            key = tuple((name, f"{weight:.12g}") for name, weight in row.weights.items())
            other = intervals.get(key, Constraint({}, -math.inf, math.inf))
            intervals[key] = Constraint(row.weights, max(row.lower, other.lower), min(row.upper, other.upper))
            if intervals[key].lower >= intervals[key].upper:
                raise Contradiction
    return (*(point for point in solved if point.pivot not in constants), *intervals.values())


class Contradiction(BermError):
    """Constraints that no value of the parameters meets."""
