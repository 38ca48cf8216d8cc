"""A rough fit that tells the sampler where to start, in what units, and what the data say of each group effect.

Nothing here changes the posterior, only the coordinates in which it is explored.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from berm.arrays import Array
from berm.engines.guided.quadratic import expand
from berm.engines.guided.rows import RowLikelihood
from berm.errors import PriorError
from berm.export.pymc.backfit import Backfit, GroupLikelihood, Rows, reciprocal_root
from berm.model.names import sd_name
from berm.model.spec import ModelSpec
from berm.model.starts import starting_values

_SWEEPS = 12
_EARLY_STEPS = 5  # without group effects, which would be slow to give back what belongs to the coefficients
_MOVES = np.array([0, *(sign * size for size in (0.01, 0.04, 0.15, 0.5) for sign in (-1, 1))])


@dataclass(frozen=True)
class Pilot:
    starts: dict[str, float]  # a plausible value of every parameter in `spec.distributions`
    units: dict[str, float]  # how far from it chains may start
    groups: tuple[GroupLikelihood, ...]


def make_pilot(spec: ModelSpec) -> Pilot:
    if spec.prior_only:
        return _without_data(spec)
    if spec.is_gaussian:
        fit = _gaussian_fit(spec)
        units = dict(fit.values)
    else:
        with np.errstate(all="ignore"):
            search = _Reweighting(spec)
            for number in range(_EARLY_STEPS + _SWEEPS):
                # With known errors and no sigma, nu would take up the variation before the effects have.
                waits = spec.design.se is not None and bool(spec.sds) and not spec.has_sigma
                search.step(number >= _EARLY_STEPS, not waits or number >= _EARLY_STEPS + _SWEEPS // 2)
            fit = search.stand_in()
            fit.sweep()
        fit.values = search.values
        units = search.units | {name: search.values[name] for name in spec.sds}
    for name, column in zip(spec.coefficients, fit.x.T, strict=False):
        prior, one_row = spec.distributions[name], reciprocal_root(np.mean(fit.weights * column**2))
        if not spec.is_gaussian:  # a start that is a whole row's worth away can be where the likelihood is zero
            one_row = min(units[name], max(0.1 * one_row, reciprocal_root(column @ column)))
        units[name] = min(one_row, prior.spread or one_row) if prior.is_proper else one_row
    return Pilot(fit.values, units, fit.likelihoods())


def _no_effects(spec: ModelSpec) -> list[Array]:
    return [np.zeros((len(g.keys), len(g.coefs))) for g in spec.design.groupings]


def _without_data(spec: ModelSpec) -> Pilot:
    priors = spec.distributions
    starts = {name: d.median if d.is_proper else np.clip(0, d.lower + 1, d.upper - 1) for name, d in priors.items()}
    units = {name: (d.spread if d.is_proper else 0) or 1 for name, d in priors.items()}
    for names in spec.ordered:
        starts |= _in_order(spec, names, starts)
    return Pilot(starts, units, tuple(GroupLikelihood(zeros, zeros, zeros[..., None]) for zeros in _no_effects(spec)))


def _gaussian_fit(spec: ModelSpec) -> Backfit:
    design, x = spec.design, spec.centred_x
    y = spec.family.to_normal(design.y) - sum(design.observed[offset] for offset in design.predictors[0].side.offsets)
    known_variance = np.zeros(1) if design.se is None else design.se**2
    if design.fcor is not None and not spec.has_sigma:
        known_variance = np.diag(design.fcor) * design.formula.fixed["sigma"] ** 2
    norms = np.linalg.norm(x, axis=0)
    norms[norms == 0] = 1
    beta = np.linalg.lstsq(x / norms, y)[0] / norms
    spread = float(np.sqrt(np.mean((y - x @ beta) ** 2) + np.mean(known_variance))) or np.abs(y).max() or 1
    values = dict(zip(spec.coefficients, beta, strict=True)) | dict.fromkeys(spec.dpars, spread)
    for grouping, z in zip(design.groupings, design.z, strict=True):
        values |= {sd_name(grouping, k): spread * reciprocal_root(np.mean(c**2)) for k, c in enumerate(z.T)}
    fit = Backfit(spec, Rows(x, y, design.z, design.codes, known_variance), values, _no_effects(spec))
    for _ in range(_SWEEPS):
        fit.sweep()
    return fit


class _Reweighting:
    """Iteratively reweighted least squares, with steps cut short where the true likelihood disagrees."""

    def __init__(self, spec: ModelSpec) -> None:
        self.spec, self.rows, start = spec, RowLikelihood(spec), starting_values(spec)
        constants = {name: prior.median for name, prior in spec.distributions.items() if prior.is_constant}
        self.values, self.units, self.eta_units = start.values | constants, dict(start.units), start.eta_units
        self.direct = [self.rows.names[i] for i in self.rows.direct]
        self.effects = _no_effects(spec)
        self.noise = _no_effects(spec)  # one draw of the effects' errors
        self.rng = np.random.default_rng(0)
        for names in spec.ordered:
            self.values |= _in_order(spec, names, self.values)

    def _etas(self, values: dict[str, float], effects: Sequence[Array], noisy: bool = False) -> list[Array]:
        """At the effects or, so that their fit does not pass for precision, to either side of them."""
        signs = np.array([-1.0, 1.0] if noisy else [0.0])
        column = np.array([values[name] for name in self.rows.names])[:, None] + 0 * signs
        return self.rows.linear(
            column, [u.T[..., None] + e.T[..., None] * signs for u, e in zip(effects, self.noise, strict=True)]
        )

    def _direct(self, values: dict[str, float]) -> Array:
        return np.array([values[name] for name in self.direct])

    def _height(self, values: dict[str, float], effects: Sequence[Array]) -> float:
        """The log density of coefficients and effects, given the current sds."""
        total = self.rows(self._etas(values, effects), self._direct(values)[:, None]).sum()
        priors = self.spec.distributions
        total += sum(priors[n].logpdf(values[n]) for n in self.spec.coefficients if not priors[n].is_constant)
        for grouping, u in zip(self.spec.design.groupings, effects, strict=True):
            sds = np.array([self.values[sd_name(grouping, k)] or 1.0 for k in range(u.shape[1])])
            total -= np.sum((u / sds) ** 2) / 2
        return float(total) if np.isfinite(total) else -np.inf

    def _room(self, name: str) -> float:
        prior, value = self.spec.distributions[name], self.values[name]
        room = min(prior.upper - value, value - prior.lower)
        return room if 0 < room < np.inf and name not in self.spec.coefficients else self.units[name]

    def stand_in(self) -> Backfit:
        """The Gaussian model that is like the true one near the current values."""
        rows, codes = self.rows, self.rows.design.codes
        steps = np.array([*(1e-3 * self.eta_units), *(1e-4 * self._room(name) for name in self.direct)])
        levels = max(codes, key=np.max, default=np.zeros(rows.count, int))
        etas = self._etas(self.values, self.effects, noisy=True)
        quadratic = expand(rows, etas, self._direct(self.values), steps, levels)
        curvature = quadratic.curvature.copy()
        for k, slope in enumerate(quadratic.slope):  # a row in a heavy tail, steep but straight, would pull without end
            curvature[k, k] = np.maximum(curvature[k, k], np.minimum(slope**2 / 8, np.median(curvature[k, k])))
        model = replace(quadratic, curvature=curvature).as_linear_model(rows)
        linear = Rows(model.x, model.y, [f.z for f in model.factors], [f.codes for f in model.factors], np.ones(1))
        return Backfit(self.spec, linear, self.values, self.effects, self.spec.auxiliaries)

    def step(self, with_effects: bool, with_direct: bool) -> None:
        fit = self.stand_in()
        fit.solve_coefficients()
        if with_effects:
            fit.sweep()
        # Where the likelihood is nearly flat, the stand-in puts effects anywhere, so an sd may grow only slowly.
        self.values |= {name: min(fit.values[name], 1.5 * self.values[name]) for name in self.spec.sds}
        before = self._height(self.values, self.effects)
        for share in 0.5 ** np.arange(8):
            values = self.values | {
                n: self.values[n] + share * (fit.values[n] - self.values[n]) for n in self.spec.coefficients
            }
            effects = [u + share * (new - u) for u, new in zip(self.effects, fit.effects, strict=True)]
            if self._height(values, effects) > before - 1:
                self.values, self.effects = values, effects
                break
        if self.effects and not with_effects:  # the auxiliaries would take the effects' variation for their own
            return
        self._draw_noise(fit.covariances)
        if with_direct:
            self._move_direct()

    def _draw_noise(self, covariances: Sequence[Array]) -> None:
        """An effect's error should cost about half a unit of log likelihood. Far more means a poor stand-in."""
        errors = [np.sqrt(np.diagonal(covariance, axis1=1, axis2=2).clip(0)) for covariance in covariances]
        errors = [error * self.rng.choice([-1, 1], error.shape) for error in errors]
        direct = self._direct(self.values)[:, None]
        least = self.rows(self._etas(self.values, self.effects), direct).sum() - 0.7 * sum(e.size for e in errors)
        for share in (*0.6 ** np.arange(12), 0):
            self.noise = [share * error for error in errors]
            if self.rows(self._etas(self.values, self.effects, noisy=True), direct).sum() / 2 >= least - 1:
                break

    def _move_direct(self) -> None:
        """Each auxiliary goes to the best of a few values."""
        etas = self._etas(self.values, self.effects, noisy=True)
        etas = [np.repeat(eta, len(_MOVES), axis=1) for eta in etas]
        for i, name in enumerate(self.direct):
            if (prior := self.spec.distributions[name]).is_constant or name in self.spec.coefficients:
                continue
            tried = self.values[name] + _MOVES * self._room(name)
            direct = np.tile(self._direct(self.values)[:, None], 2 * len(_MOVES))
            direct[i] = np.tile(tried, 2)
            heights = self.rows(etas, direct).sum(axis=0).reshape(2, -1).mean(axis=0) + prior.logpdf(tried)
            room = np.minimum(tried - prior.lower, prior.upper - tried)
            heights += np.log(room) if np.isfinite(room).all() else 0  # the mode on the sampler's scale is inside
            self.values[name] = float(tried[np.argmax(np.where(np.isfinite(heights), heights, -np.inf))])
            self.units[name] = 0.3 * self._room(name) if np.isfinite(room).all() else self.units[name]


def threshold_bounds(spec: ModelSpec, names: Sequence[str]) -> tuple[Array, Array]:
    """The least and the most that each threshold can be, given its own prior and those of the others."""
    priors = [spec.distributions[name] for name in names]
    lower, upper = np.array([(d.median, d.median) if d.is_constant else (d.lower, d.upper) for d in priors]).T
    return np.maximum.accumulate(lower), np.minimum.accumulate(upper[::-1])[::-1]


def _in_order(spec: ModelSpec, names: Sequence[str], values: dict[str, float]) -> dict[str, float]:
    """Values like those given that increase and that the priors allow."""
    result, previous = {}, -np.inf
    for k, (name, lower, upper) in enumerate(zip(names, *threshold_bounds(spec, names), strict=True)):
        if spec.distributions[name].is_constant:
            value = spec.distributions[name].median
        else:
            lower = max(lower, previous)
            margin = min(0.05, (upper - lower) / (len(names) - k + 2))
            value = float(np.clip(values[name], lower + margin, upper - margin * (len(names) - k)))
        if not (previous < value and lower <= value <= upper):
            raise PriorError("The priors of the thresholds do not allow them to increase.")
        result[name] = previous = value
    return result
