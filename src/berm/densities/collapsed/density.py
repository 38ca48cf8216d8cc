"""The posterior density with all that is Gaussian integrated out, normalising constants kept."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from berm.arrays import Array, chunks
from berm.densities.collapsed.coefficients import Coefficients, needs_weight
from berm.densities.collapsed.elimination import Covariance, Elimination, Factorisation, Normal
from berm.densities.collapsed.linear import LinearModel, gaussian_model, model_without_rows
from berm.densities.collapsed.pilot import choose_sampled, run_pilot
from berm.densities.collapsed.variances import Point, Variances
from berm.errors import UnsupportedError
from berm.model.constraints import Constraint, Effect, Unknown
from berm.model.names import cor_name, cor_pairs, sd_name
from berm.model.spec import ModelSpec
from berm.priors.distributions import FLAT, Distribution
from berm.running import side_by_side

_MOST_PARAMETERS = 80
_CACHE_CELLS = 250_000  # arrays of this size stay in the processor's cache


class Piece(NamedTuple):
    """Part of a batch, with what was integrated out drawn back."""

    part: slice
    log_density: Array
    coefficients: Array  # (coefficients, batch)
    effects: dict[int, Array]  # by factor, (coefs, levels, batch)
    covariances: Sequence[Covariance]


class Density:
    """A `Target` whose integral is that of likelihood times prior under simplified constraints.

    A point constraint on one parameter that has its own prior replaces that; any other enters as a delta function.
    Without `likelihood` the integral is the prior's density or probability of the constraints.
    `exact` spends a coordinate on each coefficient that would otherwise need noise.
    `model` stands in for the likelihood of a spec that is not Gaussian; all its coefficients get a coordinate.
    """

    noise_efficiency = 1.0

    def __init__(
        self,
        spec: ModelSpec,
        constraints: Sequence[Constraint] = (),
        likelihood: bool = True,
        exact: bool = False,
        model: LinearModel | None = None,
    ) -> None:
        if (count := len(spec.sds) + len(spec.cors)) > _MOST_PARAMETERS:
            raise UnsupportedError(
                f"The collapsed engine takes up to {_MOST_PARAMETERS} sds and correlations, not {count}."
            )
        self.spec = spec
        priors, rows = absorb_points(spec, constraints)
        touched = dict.fromkeys(name for row in rows for name in row.weights)
        if not likelihood:
            candidates = spec.coefficients if spec.is_gaussian else (*spec.coefficients, *spec.auxiliaries)
            model = model_without_rows(spec, tuple(name for name in candidates if name in touched))
        self.model = model = model or gaussian_model(spec)
        coefficients: dict[Unknown, Distribution] = {name: priors[name] for name in model.names}
        x, factors, rough = model.x, list(model.factors), list(coefficients.values())
        pilot = model.pilot or run_pilot(x, model.y, factors, rough, model.known_scale)
        scales = (*spec.sds, *["sigma"] * (spec.has_sigma and spec.is_gaussian))
        guesses = dict(zip(scales, np.concatenate([*pilot.sds, [pilot.sigma]]), strict=False))
        if not likelihood:
            guesses |= {name: priors[name].median or 1.0 for name in scales if priors[name].is_proper}
        guesses |= dict.fromkeys(spec.cors, 0.0)
        sampled = list(coefficients) if model.pilot else choose_sampled(coefficients, pilot)
        if exact:
            sampled = [name for name, prior in coefficients.items() if needs_weight(prior) or prior.is_bounded]

        # A level whose effects are constrained leaves its factor, and they become coefficients.
        self.levels = list(dict.fromkeys(name[:2] for name in touched if isinstance(name, Effect)))
        for grouping, level in self.levels:
            if spec.design.groupings[grouping].cov is not None:
                raise UnsupportedError("Group effects with a known covariance cannot be constrained.")
            if factors[grouping].mixing is not None or factors[grouping].rotation is not None:
                raise UnsupportedError("Under fcor(), effects that differ among correlated rows cannot be constrained.")
            factor, member = factors[grouping], factors[grouping].codes[:, None] == level
            factors[grouping] = replace(factor, z=factor.z * ~member)
            coefficients |= dict.fromkeys(self._effects(grouping, level), FLAT)
            sds = [guesses[sd_name(spec.design.groupings[grouping], i)] for i in range(factor.coefs)]
            pilot = pilot.with_columns(factor.z * member, np.array(sds))

        ignored = set() if likelihood else set(guesses) - self._needed_by(list(touched))
        self.variances = Variances(spec, priors, rows, guesses, ignored)
        self.coefficients = Coefficients(
            coefficients, [row for row in rows if row.pivot in coefficients], sampled, pilot
        )
        self.elimination = Elimination(factors if likelihood else [], self.coefficients.columns)

        self.noise_dims = self.coefficients.noise_dims
        self.scale_axes = [i for i, name in enumerate(self.variances.free) if name not in spec.cors]
        starts = pilot.estimates[None] if model.pilot else self.coefficients.guesses(sampled)
        self.margins = np.minimum(pilot.errors, pilot.prior_sds)
        with np.errstate(all="ignore"):
            variances = self.variances.encode({n: np.full(len(starts), v) for n, v in guesses.items()}, len(starts))
            combinations = self.coefficients.encode(starts, self.margins)
        self.starts = np.unique(np.nan_to_num(np.hstack([variances, combinations])), axis=0)
        self.cost = self.elimination.cost + 1e-7 * self.starts.shape[1]

    @property
    def coordinates(self) -> tuple[object, ...]:
        """Equal for two densities whose coordinates mean the same."""
        variances = [(name, repr(self.variances.constraints[name])) for name in self.variances.free]
        return *variances, *(
            (repr(self.coefficients.rows[i]), span) for i, span in self.coefficients.coordinates.items()
        )

    def encode(self, values: Mapping[str, Array]) -> Array:
        """The coordinates of draws."""
        count = len(next(iter(values.values())))
        coefficients = (
            np.array([values.get(str(name), np.zeros(count)) for name in self.coefficients.names]).reshape(-1, count).T
        )
        with np.errstate(all="ignore"):
            return np.hstack(
                [self.variances.encode(values, count), self.coefficients.encode(coefficients, self.margins)]
            )

    def _effects(self, grouping: int, level: int) -> list[Effect]:
        return [Effect(grouping, level, coef) for coef in range(len(self.spec.design.groupings[grouping].coefs))]

    def _needed_by(self, touched: Sequence[Unknown]) -> set[Unknown]:
        """The variance parameters that the prior of the touched ones depends on."""
        needed = set(touched)
        for index, grouping in enumerate(self.spec.design.groupings):
            cors = {cor_name(grouping, i, j) for i, j in cor_pairs(grouping)}
            coefs = {name.coef for name in touched if isinstance(name, Effect) and name.grouping == index}
            needed |= {sd_name(grouping, coef) for coef in coefs}
            if len(coefs) > 1 or cors & needed:
                needed |= cors
        return needed

    def _relative(self, point: Point) -> tuple[Array, list[Covariance]]:
        """The residual sd, and each factor's covariance in its units."""
        if not self.model.known_scale:
            sigma = point.values["sigma"]
            return sigma, [Covariance(covariance.root / sigma) for covariance in point.covariances]
        covariances = list(point.covariances)
        if "sigma" in point.values:
            covariances.append(Covariance(self.variances.floored("sigma", point.values["sigma"])[None, None]))
        return np.ones(len(point.log_density)), covariances

    def _factorise(self, sigma: Array, covariances: Sequence[Covariance], part: slice) -> tuple[Factorisation, Array]:
        """The factor for part of a batch, and its last rows in natural units."""
        coefficients, scale = self.coefficients, sigma[part, None, None]
        covariances = [covariance[part] for covariance in covariances]
        prior = scale**2 * coefficients.prior_products + coefficients.ridge
        for grouping, level in self.levels:
            effects = coefficients.deviations(self._effects(grouping, level), 0.0)
            prior += effects.T @ covariances[grouping].precision.transpose(2, 0, 1) @ effects
        factorised = self.elimination.factorise(covariances, prior)
        return factorised, factorised.dense[:, -prior.shape[1] :, -prior.shape[1] :] / scale

    def _total(self, point: Point, sigma: Array, log_det: Array, combined: Array) -> Array:
        """All of the log density but what back-substitution gives."""
        for grouping, _ in self.levels:
            covariance = point.covariances[grouping]
            log_det = log_det + covariance.log_det + len(covariance.root) * math.log(2 * math.pi)
        log_density = self.coefficients.weigh(combined, sigma, point.values) + point.log_density
        return log_density + self.model.log_constant - len(self.model.y) * np.log(sigma) - log_det / 2

    def smooth(self, x: Array) -> Array:
        return self(x, np.zeros((len(x), self.noise_dims)))

    def estimate(self, x: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        noise = rng.standard_normal((len(x), self.noise_dims))
        return self(x, noise), noise

    def __call__(self, x: Array, noise: Array) -> Array:
        with np.errstate(all="ignore"):
            parts = chunks(len(x), 50 + self.elimination.columns**2, 1_000_000)
            log_density = np.concatenate([self._evaluate(x[part], noise[part]) for part in parts])
        return np.where(log_density < np.inf, log_density, -np.inf)

    def _evaluate(self, x: Array, noise: Array) -> Array:
        split = len(self.variances.free)
        point = self.variances.decode(x[:, :split])
        sigma, covariances = self._relative(point)
        log_det, tails = np.empty(len(x)), np.empty((len(x), self.elimination.columns, self.elimination.columns))

        def fill(part: slice) -> None:
            factorised, tails[part] = self._factorise(sigma, covariances, part)
            log_det[part] = factorised.log_det

        side_by_side(fill, chunks(len(x), self.elimination.cells, _CACHE_CELLS))
        combined, log_density = self.coefficients.substitute(tails, x[:, split:], noise, point.values)
        return log_density + self._total(point, sigma, log_det, combined)

    def pieces(self, x: Array, noise: Array, normal: Normal | None, widest_mean: bool = False) -> Iterator[Piece]:
        """`noise` drives all coefficients that are not given, and `normal`, if there is one, the group effects."""
        coefficients, split = self.coefficients, len(self.variances.free)
        point = self.variances.decode(x[:, :split])
        sigma, covariances = self._relative(point)
        cells = max([self.elimination.cells, *(factor.width for factor in self.elimination.factors)])
        for part in chunks(len(x), cells, 4 * _CACHE_CELLS):
            factorised, tail = self._factorise(sigma, covariances, part)
            some = point.part(part)
            combined, log_density = coefficients.substitute(tail, x[part, split:], noise[part], some.values)
            log_density += self._total(some, sigma[part], factorised.log_det, combined)
            effects = {}
            if normal:
                white = np.vstack([coefficients.triangle @ combined, -np.ones(len(tail))]) / sigma[part]
                drawn = self.elimination.draw_effects(factorised, white, normal, widest_mean)
                effects = {index: values * sigma[part] for index, values in drawn.items()}
            yield Piece(part, log_density, coefficients.values(combined), effects, some.covariances)

    def named(self, x: Array, coefficients: Array) -> dict[Unknown, Array]:
        """All parameters at these points, given the coefficients, (coefficients, batch)."""
        with np.errstate(all="ignore"):
            variances = self.variances.decode(x[:, : len(self.variances.free)]).values
        bounded = zip(self.coefficients.priors.items(), coefficients, strict=True)
        return {name: np.clip(value, prior.lower, prior.upper) for (name, prior), value in bounded} | variances

    def complete(
        self, x: Array, noise: Array, rng: np.random.Generator, effects: Sequence[Array] = ()
    ) -> dict[Unknown, Array]:
        """The parameters at these points, with what was integrated out drawn from its conditional distribution.

        `effects`, if given, has a (batch, level, coef) array for each grouping to be filled.
        """
        noise = np.hstack([rng.standard_normal((len(x), self.coefficients.first_drawn)), noise])
        values = np.empty((len(self.coefficients.names), len(x)))
        with np.errstate(all="ignore"):
            for piece in self.pieces(x, noise, rng.standard_normal if effects else None):
                values[:, piece.part] = piece.coefficients
                for i, out in enumerate(effects):
                    out[piece.part] = piece.effects[i].T
        return self.named(x, values)


def absorb_points(
    spec: ModelSpec, constraints: Sequence[Constraint]
) -> tuple[dict[str, Distribution], list[Constraint]]:
    """The priors, with a constant for each parameter that is fixed on its own, and the other constraints."""
    priors, rows = dict(spec.distributions), []
    for row in constraints:
        if row.is_point and len(row.weights) == 1 and isinstance(row.pivot, str) and row.pivot in priors:
            priors[row.pivot] = Distribution("constant", (row.lower,), row.lower, row.lower)
        else:
            rows.append(row)
    return priors, rows
