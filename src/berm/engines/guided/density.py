"""An unbiased estimate of the posterior density of all but the group effects.

The effects are drawn from the collapsed engine's Gaussian conditional under a quadratic stand-in for the likelihood,
and weighted by the true likelihood over the stand-in. The stand-in decides only how noisy the estimate is.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from berm.arrays import Array, chunks
from berm.engines.adaptive.modes import find_modes
from berm.engines.adaptive.target import PoorProposalError
from berm.engines.collapsed.density import Density, absorb_points
from berm.engines.collapsed.elimination import Normal
from berm.engines.collapsed.pilot import Pilot
from berm.engines.guided.levels import Levels
from berm.engines.guided.quadratic import Quadratic, expand
from berm.engines.guided.rows import RowLikelihood
from berm.engines.guided.summed import SummedRows, is_summed
from berm.errors import UnsupportedError
from berm.model.constraints import Constraint, Effect, Parameter
from berm.model.spec import ModelSpec, sd_name
from berm.model.starts import rival_starts, starting_values

_MOST_PARAMETERS = 50
_MOST_EFFECTS = 5000
_MOST_COPIES = 32
_CELLS = 60_000  # small enough for the several temporaries of a log density to stay in the processor's cache


class Guided:
    """A `Target` like `Density`. Its noise is the coefficients and effects that were drawn."""

    def __init__(self, spec: ModelSpec, constraints: Sequence[Constraint] = (), near: "Guided | None" = None) -> None:
        """`near`, for the same model under other constraints, is where the search for the stand-in starts."""
        self.spec, self.constraints = spec, constraints
        self.shapes = [(len(grouping.coefs), len(grouping.levels)) for grouping in spec.design.groupings]
        count, effects = len(spec.distributions) + len(spec.cors), sum(map(math.prod, self.shapes))
        if count > _MOST_PARAMETERS or effects > _MOST_EFFECTS:
            raise UnsupportedError(
                f"Unless a model is Gaussian, the collapsed engine takes up to {_MOST_PARAMETERS} parameters and "
                f"{_MOST_EFFECTS} group effects; this one has {count} and {effects}."
            )
        self.rows: RowLikelihood = near.rows if near else (SummedRows if is_summed(spec) else RowLikelihood)(spec)
        start = starting_values(spec)
        self.values: dict[Parameter, float] = dict(near.values) if near else dict(start.values.items())
        self.units, self.eta_units = start.units, start.eta_units
        if isinstance(self.rows, SummedRows):
            self.eta_units = self.rows.units(start.eta_units)
        with np.errstate(all="ignore"):
            first = dict.fromkeys(spec.cors, 0.0) | self.values
            self._settle(near.quadratic if near else None)
            self._seek_rivals(first)
        self.noise_dims = len(self.density.coefficients.names) + effects
        self._choose_copies()

    @property
    def coordinates(self) -> tuple[object, ...]:
        return self.density.coordinates

    def _use(self, quadratic: Quadratic) -> None:
        model, priors = quadratic.as_linear_model(self.rows), absorb_points(self.spec, self.constraints)[0]
        spreads = [priors[name].spread if priors[name].name == "normal" else np.inf for name in model.names]
        estimates, units = (np.array([table[name] for name in model.names]) for table in (self.values, self.units))
        sds = [
            np.array([self.values[sd_name(g, k)] or 1.0 for k in range(len(g.coefs))])
            for g in self.spec.design.groupings
        ]
        pilot = Pilot(model.x, model.y, 1.0, np.minimum(spreads, 100 * units), estimates, units / 10, sds)
        self.quadratic, self.completing = quadratic, quadratic.completing()
        self.density = Density(self.spec, self.constraints, model=replace(model, pilot=pilot))
        self.starts, self.scale_axes = self.density.starts, self.density.scale_axes
        self._use_levels(1)

    def _use_levels(self, copies: int) -> None:
        rows, widest = self.rows, self.density.elimination.arrangement.widest
        # The stand-in is far off once sigma and the like move, or a predictor that it is not linear in.
        refits = bool(rows.direct) or len(rows.x) > 1 or rows.design.formula.nl
        self.levels, evaluations = None, 1
        if widest is not None and (refits or copies > 1) and not self.density.levels:
            self.levels = Levels(rows, widest, self.density.elimination.products, 1e-3 * self.eta_units, refits, copies)
            evaluations = copies + refits * (1 + math.comb(len(rows.x) + 2, 2))
        self.row_cost = 1e-9 * rows.count * (4 * len(rows.x) + 6 * (1 + min(len(rows.direct), 4)))
        self.cost = self.density.cost + evaluations * self.row_cost

    def _settle(self, quadratic: Quadratic | None) -> None:
        """Variational EM: find the mode under the stand-in, then refit that over the effects' distribution there."""
        rows, rng = self.rows, np.random.default_rng(0)
        values = np.array([self.values[name] for name in rows.names])[:, None]
        if quadratic is None:
            quadratic = self._expanded(rows.linear(values, [np.zeros((*shape, 1)) for shape in self.shapes]), values)
            # Small sds keep the first steps of the group effects short.
            self.values |= {name: self.values[name] / 10 for name in self.spec.sds}
        best: tuple[float, Quadratic, dict[Parameter, float]] | None = None
        last, share = -math.inf, 1.0
        for _ in range(25):
            self._use(quadratic)
            if best:  # only the first search looks for other modes
                self.scale_axes = []
            mode = max(find_modes(self, rng), key=lambda mode: mode.log_mass).x if self.starts.size else self.starts[0]
            height = float(self.smooth(mode[None])[0])
            # The same antithetic noise in every round, so that the rounds converge.
            noise = [partial(_paired_noise, sign=sign, count=12) for sign in (1, -1)]
            drawn = [part for normal in noise for part in self._draws(np.tile(mode, (12, 1)), normal, None)]
            values = np.hstack([part[1] for part in drawn])
            self.values = self._values_at(mode)
            if best is None or height > best[0] - 0.3:  # of two that are as good, the later is made for the mode
                best = height, quadratic, self.values
            if abs(height - last) < 0.2 or not self.shapes:
                break
            last, share = height, share / (2 if height < last else 1)
            effects = [np.concatenate([part[2][g] for part in drawn], axis=-1) for g in range(len(self.shapes))]
            quadratic = self._expanded(rows.linear(values, effects), values).blended(quadratic, share)
        assert best
        if not math.isfinite(best[0]):
            raise PoorProposalError("no parameter values with a positive density were found")
        self.values = best[2]
        self._use(best[1])
        self.scale_axes = []

    def _seek_rivals(self, first: Mapping[Parameter, float]) -> None:
        """Look for other modes where there may be any, make the stand-in for the greatest, and start from them all."""
        rng, others = np.random.default_rng(0), rival_starts(self.spec, self.values)
        if not (self.starts.size and (others or self.constraints)):
            return
        guesses = [self.values, first, *others]
        for last_round in (False, True):
            self.starts = self.density.encode({str(k): np.array([g.get(k, 0.0) for g in guesses]) for k in self.values})
            coefficients = self.density.coefficients
            pivots = [coefficients.rows[i].pivot for i in coefficients.coordinates]
            scales = [i for i, name in enumerate(pivots, len(self.density.variances.free)) if name in self.spec.dpars]
            self.scale_axes = self.density.scale_axes + scales
            own, height = self.starts[0], float(self.smooth(self.starts[:1])[0])
            modes = np.array([mode.x for mode in sorted(find_modes(self, rng), key=lambda mode: -mode.log_mass)])
            self.starts, self.scale_axes = modes, []
            if last_round or self.smooth(modes[:1])[0] < height + 2 or (modes[0] == own).all():
                return
            guesses = [self._values_at(mode) for mode in modes]
            self.values = dict(guesses[0])
            self._settle(None)
            guesses[0] = self.values

    def _values_at(self, x: Array) -> dict[Parameter, float]:
        coefficients = next(self._draws(x[None], np.zeros, None))[1]
        return {name: float(value[0]) for name, value in self.density.named(x[None], coefficients).items()}

    def _expanded(self, etas: Sequence[Array], values: Array) -> Quadratic:
        rows = self.rows
        direct, steps = values[rows.direct, 0], list(1e-3 * self.eta_units)
        for name, value in zip((rows.names[i] for i in rows.direct), direct, strict=True):
            prior = self.spec.distributions[name]
            room = min(prior.upper - value, value - prior.lower) or self.units[name]
            steps.append(1e-4 * min(self.units[name], room))
        widest = max(range(len(self.shapes)), key=lambda g: self.shapes[g][1], default=None)
        levels = np.zeros(rows.count, int) if widest is None else rows.design.codes[widest]
        return expand(rows, etas, direct, np.array(steps), levels)

    def _choose_copies(self) -> None:
        rng = np.random.default_rng(0)

        def noise() -> float:
            logs = self.estimate(np.tile(self.starts[0], (200, 1)), rng)[0]
            middle, high = np.quantile(np.maximum(logs, logs.max() - 30), [0.5, 0.93])
            return float((high - middle) / 1.48) ** 2  # the low side of the weights is long, but does no harm

        variance = noise() if self.shapes else 0.0
        # The least cost for an effective draw, counting the noise thrice as it grows away from the mode.
        options = np.arange(1, _MOST_COPIES + 1)
        costs = (max(self.cost, 2e-5) + (options - 1) * self.row_cost) * np.exp(np.minimum(3 * variance / options, 50))
        if (copies := int(options[costs.argmin()])) > 1:
            self._use_levels(copies)
            variance = noise()
        if not variance < 5:
            raise PoorProposalError("the group effects are too far from normal")
        self.noise_efficiency = math.exp(-variance)

    def _draws(
        self, x: Array, normal: Normal, rng: np.random.Generator | None
    ) -> Iterator[tuple[Array, Array, list[Array]]]:
        """The log estimate, the coefficients and the effects, in small batches."""
        density, levels, rows = self.density, self.levels, self.rows
        noise = normal((density.coefficients.first_given, len(x))).T
        for piece in density.pieces(x, noise, normal, widest_mean=bool(levels)):
            for part in chunks(len(piece.log_density), rows.count * (levels.copies if levels and rng else 1), _CELLS):
                values, effects = (
                    piece.coefficients[:, part],
                    [piece.effects[g][..., part] for g in range(len(self.shapes))],
                )
                for name, value in zip(density.coefficients.names, values, strict=True):
                    if isinstance(name, Effect):
                        effects[name.grouping][name.coef, name.level] = value
                etas, direct = rows.linear(values, effects), values[rows.direct]
                if levels:
                    g = levels.grouping
                    precision = piece.covariances[g].precision[..., part]
                    effects[g], true = levels.draw(etas, direct, effects[g], precision, normal, rng)
                else:
                    true = rows(etas, direct).sum(axis=0)
                (a, b, c), move = self.completing, direct - self.quadratic.direct[:, None]
                stand_in = self.quadratic(etas, direct) + b @ move - np.sum(move * (a @ move), axis=0) / 2 - c
                log_density = piece.log_density[part] + true - stand_in
                # Absurdly far out, the stand-in is so large that dividing it out leaves only rounding error.
                usable = (log_density < np.inf) & (np.abs(stand_in) < 1e11)
                yield np.where(usable, log_density, -np.inf), values, effects

    def smooth(self, x: Array) -> Array:
        """The mean log estimate over a fixed antithetic pair, which is near the variational lower bound."""
        noises = [partial(_paired_noise, sign=sign, count=1) for sign in ((1, -1) if self.shapes else (1,))]
        with np.errstate(all="ignore"):
            return np.mean([np.concatenate([part[0] for part in self._draws(x, one, None)]) for one in noises], axis=0)

    def estimate(self, x: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        logs, states = [], []
        with np.errstate(all="ignore"):
            for log_density, values, effects in self._draws(x, rng.standard_normal, rng):
                logs.append(log_density)
                states.append(np.vstack([values, *(effect.reshape(-1, len(log_density)) for effect in effects)]).T)
        return np.concatenate(logs), np.vstack(states)

    def complete(
        self, x: Array, noise: Array, rng: np.random.Generator, effects: Sequence[Array] = ()
    ) -> dict[Parameter, Array]:
        ends = np.cumsum([len(self.density.coefficients.names), *map(math.prod, self.shapes)])
        values, *drawn = np.split(noise, ends[:-1], axis=1)
        for out, effect, shape in zip(effects, drawn, self.shapes, strict=False):
            out[:] = effect.reshape(-1, *shape).swapaxes(1, 2)
        return self.density.named(x, values.T)


@cache
def _fixed_noise(shape: tuple[int, ...]) -> Array:
    return np.random.default_rng(shape).standard_normal(shape)


def _paired_noise(shape: tuple[int, ...], sign: int, count: int) -> Array:
    """The same `count` draws again and again along the batch, which is the last axis."""
    return sign * _fixed_noise((*shape[:-1], count))[..., np.arange(shape[-1]) % count]
