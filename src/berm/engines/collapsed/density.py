"""The posterior density with all that is Gaussian integrated out, normalising constants kept."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from berm.arrays import Array, chunks
from berm.engines.collapsed.coefficients import Coefficients, needs_weight
from berm.engines.collapsed.elimination import Covariance, Elimination, Factorisation
from berm.engines.collapsed.pilot import choose_sampled, run_pilot
from berm.engines.collapsed.products import Factor
from berm.engines.collapsed.variances import Point, Variances
from berm.errors import UnsupportedError
from berm.model.constraints import Constraint, Effect, Parameter
from berm.model.spec import ModelSpec, cor_name, cor_pairs, sd_name
from berm.priors.distributions import FLAT, Distribution

_MOST_PARAMETERS = 80
_CACHE_CELLS = 250_000  # arrays of this size stay in the processor's cache


class Density:
    """A `Target` whose integral is that of likelihood times prior under simplified constraints.

    A point constraint on one coefficient, sd or sigma replaces its prior; any other enters as a delta function.
    Without `likelihood` the integral is the prior's density or probability of the constraints.
    `exact` spends a coordinate on each coefficient that would otherwise need noise.
    """

    def __init__(
        self, spec: ModelSpec, constraints: Sequence[Constraint] = (), likelihood: bool = True, exact: bool = False
    ) -> None:
        if (count := len(spec.sds) + len(spec.cors)) > _MOST_PARAMETERS:
            raise UnsupportedError(
                f"The collapsed engine takes up to {_MOST_PARAMETERS} sds and correlations, not {count}."
            )
        self.spec = spec
        priors = dict(spec.distributions)
        rows = []
        for row in constraints:
            if row.is_point and len(row.weights) == 1 and isinstance(row.pivot, str) and row.pivot in priors:
                priors[row.pivot] = Distribution("constant", (row.lower,), row.lower, row.lower)
            else:
                rows.append(row)
        touched = dict.fromkeys(name for row in rows for name in row.weights)
        # A level whose effects are constrained leaves its factor, and they become coefficients.
        self.levels = list(dict.fromkeys(name[:2] for name in touched if isinstance(name, Effect)))
        coefficients: dict[Parameter, Distribution] = {
            name: priors[name] for name in spec.coefficients if likelihood or name in touched
        }
        x, y, factors, self.log_constant = _weighted_rows(spec)
        x = x[:, [name in coefficients for name in spec.coefficients]]

        self.known_scale = spec.design.se is not None or not likelihood
        rough = list(coefficients.values())
        pilot = run_pilot(x, y, factors, rough, spec.design.se is not None)
        guesses = dict(zip((*spec.sds, "sigma"), np.concatenate([*pilot.sds, [pilot.sigma]]), strict=False))
        guesses |= dict.fromkeys(spec.cors, 0.0)
        if not likelihood:
            guesses |= {
                name: priors[name].median or 1.0 for name in guesses if name in priors and priors[name].is_proper
            }
        for grouping, level in self.levels:
            factor, member = factors[grouping], factors[grouping].codes[:, None] == level
            x, factors[grouping] = np.hstack([x, factor.z * member]), replace(factor, z=factor.z * ~member)
            coefficients |= dict.fromkeys(self._effects(grouping, level), FLAT)
            sds = [guesses[sd_name(spec.design.groupings[grouping], i)] for i in range(factor.coefs)]
            rough += [Distribution("normal", (0.0, sd)) for sd in sds]
        if not likelihood:
            x, y, factors, self.log_constant = x[:0], y[:0], [], 0.0
        if self.levels or not likelihood:
            pilot = run_pilot(x, y, factors, rough, self.known_scale)
        self.rows = len(y)

        ignored = set() if likelihood else set(guesses) - self._needed_by(list(touched))
        self.variances = Variances(spec, priors, rows, guesses, ignored)
        sampled = choose_sampled(coefficients, pilot)
        if exact:
            sampled = [name for name, prior in coefficients.items() if needs_weight(prior) or prior.is_bounded]
        self.coefficients = Coefficients(
            coefficients, [row for row in rows if row.pivot in coefficients], sampled, pilot
        )
        self.elimination = Elimination(factors, self.coefficients.columns)

        self.noise_dims = self.coefficients.noise_dims
        self.scale_axes = [i for i, name in enumerate(self.variances.free) if name not in spec.cors]
        starts = self.coefficients.guesses(sampled)
        with np.errstate(all="ignore"):
            variances = self.variances.encode({n: np.full(len(starts), v) for n, v in guesses.items()}, len(starts))
            combinations = self.coefficients.encode(starts, np.minimum(pilot.errors, pilot.prior_sds))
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
        coefficients = np.array([values[name] for name in self.spec.coefficients]).reshape(-1, count).T
        margins = 1e-9 * coefficients.std(axis=0)
        with np.errstate(all="ignore"):
            return np.hstack([self.variances.encode(values, count), self.coefficients.encode(coefficients, margins)])

    def _effects(self, grouping: int, level: int) -> list[Effect]:
        return [Effect(grouping, level, coef) for coef in range(len(self.spec.design.groupings[grouping].coefs))]

    def _needed_by(self, touched: Sequence[Parameter]) -> set[Parameter]:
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
        if not self.known_scale:
            sigma = point.values["sigma"]
            return sigma, [Covariance(covariance.root / sigma) for covariance in point.covariances]
        covariances = list(point.covariances)
        if self.spec.has_sigma:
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
        for part in chunks(len(x), self.elimination.cells, _CACHE_CELLS):
            factorised, tails[part] = self._factorise(sigma, covariances, part)
            log_det[part] = factorised.log_det
        for grouping, _ in self.levels:
            covariance = point.covariances[grouping]
            log_det += covariance.log_det + len(covariance.root) * math.log(2 * math.pi)
        combined, log_density = self.coefficients.substitute(tails, x[:, split:], noise, point.values)
        log_density += self.coefficients.weigh(combined, sigma, point.values) + point.log_density
        return log_density + self.log_constant - self.rows * np.log(sigma) - log_det / 2

    def complete(
        self, x: Array, noise: Array, rng: np.random.Generator, effects: Sequence[Array] = ()
    ) -> dict[Parameter, Array]:
        """The parameters at these points, with what was integrated out drawn from its conditional distribution.

        `effects`, if given, has a (batch, level, coef) array for each grouping to be filled.
        """
        coefficients, split = self.coefficients, len(self.variances.free)
        noise = np.hstack([rng.standard_normal((len(x), coefficients.first_drawn)), noise])
        values = np.empty((len(coefficients.names), len(x)))
        with np.errstate(all="ignore"):
            point = self.variances.decode(x[:, :split])
            sigma, covariances = self._relative(point)
            cells = max([self.elimination.cells, *(factor.width for factor in self.elimination.factors)])
            for part in chunks(len(x), cells, _CACHE_CELLS):
                factorised, tail = self._factorise(sigma, covariances, part)
                variances = {name: value[part] for name, value in point.values.items()}
                combined, _ = coefficients.substitute(tail, x[part, split:], noise[part], variances)
                values[:, part] = coefficients.values(combined)
                if effects:
                    white = np.vstack([coefficients.triangle @ combined, -np.ones(len(tail))]) / sigma[part]
                    drawn = self.elimination.draw_effects(factorised, white, rng)
                    for i, out in enumerate(effects):
                        out[part] = (drawn[i] * sigma[part]).T
        bounded = zip(coefficients.priors.items(), values, strict=True)
        return {name: np.clip(value, prior.lower, prior.upper) for (name, prior), value in bounded} | point.values


def _weighted_rows(spec: ModelSpec) -> tuple[Array, Array, list[Factor], float]:
    """Columns, response and factors with each row over its standard error, and the likelihood's constant."""
    design, rows = spec.design, len(spec.design.y)
    weights = np.ones(rows) if design.se is None else 1 / design.se
    factors = [
        Factor(codes, z * weights[:, None], len(grouping.levels))
        for grouping, z, codes in zip(design.groupings, design.z, design.codes, strict=True)
    ]
    if design.se is not None and spec.has_sigma:
        factors.append(Factor(np.arange(rows), weights[:, None], rows))  # sigma is the sd of an effect of each row
    constant = np.sum(np.log(weights) + spec.family.log_jacobian(design.y)) - rows / 2 * math.log(2 * math.pi)
    return spec.centred_x * weights[:, None], spec.family.to_normal(design.y) * weights, factors, float(constant)
