"""The sds, correlations and sigma: from unbounded coordinates to values, covariances and their log prior."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from berm.arrays import Array
from berm.densities.collapsed.elimination import Covariance
from berm.densities.intervals import Interval
from berm.model.constraints import Constraint, Unknown
from berm.model.names import cor_name, cor_pairs, sd_name
from berm.model.spec import ModelSpec
from berm.priors.distributions import Distribution
from berm.priors.lkj import pairs, partial_shape

_NEARLY_ZERO = 1e-30  # of an sd's usual size: zero to every digit, but with a finite precision matrix
_NEARLY_ONE = 1 - 1e-10


class Point(NamedTuple):
    values: dict[Unknown, Array]
    covariances: list[Covariance]  # of each grouping's effects
    log_density: Array  # the prior's, with the Jacobian

    def part(self, part: slice) -> "Point":
        values = {name: value[part] for name, value in self.values.items()}
        return Point(values, [covariance[part] for covariance in self.covariances], self.log_density[part])


class Variances:
    """Parameters are set one after another, so a constraint on several bounds the last of them, given the others.

    Those in `ignored` stay at their guesses and add nothing to the density.
    """

    def __init__(
        self,
        spec: ModelSpec,
        priors: Mapping[str, Distribution],
        constraints: Sequence[Constraint],
        guesses: Mapping[str, float],
        ignored: Collection[str],
    ) -> None:
        self.spec, self.priors, self.guesses, self.ignored = spec, priors, guesses, ignored
        names = (*spec.sds, *spec.cors, *["sigma"] * ("sigma" in guesses))
        self.constraints = {name: [row for row in constraints if row.pivot == name] for name in names}
        self.lkj = {grouping.name: spec.lkj(grouping) for grouping in spec.design.groupings if cor_pairs(grouping)}
        self.free = [
            name
            for name in names
            if name not in ignored
            and not (name in priors and priors[name].is_constant)
            and not any(row.is_point for row in self.constraints[name])
        ]

    def decode(self, x: Array) -> Point:
        coordinates = dict(zip(self.free, x.T, strict=True))
        return self._walk(len(x), lambda name, interval: interval.decode(coordinates[name]))

    def encode(self, values: Mapping[str, Array], batch: int) -> Array:
        coordinates = []

        def take(name: str, interval: Interval) -> tuple[Array, Array]:
            coordinates.append(interval.encode(values[name], 0.3 * self.guesses[name] or 0.1))
            return interval.decode(coordinates[-1])

        self._walk(batch, take)
        return np.array(coordinates).reshape(-1, batch).T

    def _walk(self, batch: int, take: Callable[[str, Interval], tuple[Array, Array]]) -> Point:
        values: dict[Unknown, Array] = {}
        log_density = np.zeros(batch)

        def settle(name: str, lower: Array | float, upper: Array | float) -> Array:
            """Give a parameter its value within its support and its constraints."""
            nonlocal log_density
            for row in self.constraints[name]:
                rest = sum(
                    (weight * values[key] for key, weight in row.weights.items() if key != name), np.zeros(batch)
                )
                if row.is_point:
                    values[name] = row.lower - rest
                    return values[name]
                lower, upper = np.maximum(lower, row.lower - rest), np.minimum(upper, row.upper - rest)
            values[name], log_jacobian = take(name, Interval(lower, upper))
            log_density += log_jacobian
            return values[name]

        def scale(name: str) -> None:
            nonlocal log_density
            prior = self.priors[name]
            if name in self.ignored or prior.is_constant:
                values[name] = np.full(batch, prior.lower if prior.is_constant else self.guesses[name])
            else:
                value = settle(name, prior.lower, prior.upper)
                log_density += prior.logpdf(value)

        for name in self.spec.sds:
            scale(name)
        covariances = []
        for grouping in self.spec.design.groupings:
            # Column j of the upper factor starts as a unit vector; each partial correlation takes a share of it.
            root = np.eye(len(grouping.coefs))[..., None] * np.ones(batch)
            for block, (row, column) in ((b, pair) for b in grouping.blocks for pair in pairs(len(b))):
                i, j = block[row], block[column]
                if (name := cor_name(grouping, i, j)) in self.ignored:
                    continue
                centre, radius = np.sum(root[:i, i] * root[:i, j], axis=0), root[i, i] * root[j, j]
                partial = (settle(name, centre - radius, centre + radius) - centre) / radius
                partial = np.where(np.abs(partial) <= 1 + 1e-9, np.clip(partial, -_NEARLY_ONE, _NEARLY_ONE), np.nan)
                shape = partial_shape(self.lkj[grouping.name], len(block), row)
                log_density += (shape - 1) * np.log1p(-(partial**2)) - special.betaln(0.5, shape) - np.log(radius)
                root[i, j] = partial * root[j, j]
                root[j, j] *= np.sqrt(1 - partial**2)
            names = [sd_name(grouping, i) for i in range(len(grouping.coefs))]
            covariances.append(Covariance(root * np.array([self.floored(name, values[name]) for name in names])))
        if "sigma" in self.guesses:
            scale("sigma")
        return Point(values, covariances, log_density)

    def floored(self, name: str, sd: Array) -> Array:
        return np.maximum(sd, _NEARLY_ZERO * self.guesses[name])
