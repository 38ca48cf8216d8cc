"""An unbiased estimate of the posterior density of all but the group effects.

The effects are drawn from the collapsed engine's Gaussian conditional under a quadratic stand-in for the likelihood,
and weighted by the true likelihood over the stand-in. The stand-in decides only how noisy the estimate is.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy import special

from berm.arrays import Array, chunks
from berm.engines.adaptive.modes import find_modes
from berm.engines.adaptive.target import PoorProposalError
from berm.engines.collapsed.density import Density, absorb_points
from berm.engines.collapsed.elimination import Normal
from berm.engines.collapsed.pilot import Pilot
from berm.engines.collapsed.products import Factor
from berm.engines.guided.quadratic import Quadratic, expand
from berm.engines.guided.rows import RowLikelihood
from berm.errors import UnsupportedError
from berm.model.constraints import Constraint, Effect, Parameter
from berm.model.spec import ModelSpec, sd_name
from berm.model.starts import starting_values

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
        self.rows: RowLikelihood = near.rows if near else RowLikelihood(spec)
        start = starting_values(spec)
        self.values: dict[Parameter, float] = dict(near.values) if near else dict(start.values.items())
        self.units, self.eta_units, self.copies = start.units, start.eta_units, 1
        with np.errstate(all="ignore"):
            self._settle(near.quadratic if near else None)
        self.noise_dims = len(self.density.coefficients.names) + effects
        self._choose_copies()

    @property
    def coordinates(self) -> tuple[object, ...]:
        return self.density.coordinates

    def _use(self, quadratic: Quadratic) -> None:
        model, priors = quadratic.as_linear_model(self.rows), absorb_points(self.spec, self.constraints)[0]
        spreads = [(priors[name].spread or 1.0) if priors[name].is_proper else np.inf for name in model.names]
        estimates, units = (np.array([table[name] for name in model.names]) for table in (self.values, self.units))
        sds = [
            np.array([self.values[sd_name(g, k)] or 1.0 for k in range(len(g.coefs))])
            for g in self.spec.design.groupings
        ]
        pilot = Pilot(model.x, model.y, 1.0, np.minimum(spreads, 100 * units), estimates, units / 10, sds)
        self.quadratic, self.completing = quadratic, quadratic.completing()
        self.density = Density(self.spec, self.constraints, model=replace(model, pilot=pilot))
        self.starts, self.scale_axes = self.density.starts, self.density.scale_axes
        self.widest = self.density.elimination.arrangement.widest
        if self.widest is not None:
            codes = self.rows.design.codes[self.widest]
            self.by_level = Factor(codes, np.ones((len(codes), 1)), self.shapes[self.widest][1]).matrix().T.tocsr()
        predictors, direct = len(self.rows.x), len(self.rows.direct)
        self.row_cost = 1e-9 * self.rows.count * (8 * predictors + 10 * (1 + min(direct, 4)))
        self.cost = self.density.cost + self.row_cost

    def _settle(self, quadratic: Quadratic | None) -> None:
        """Variational EM: find the mode under the stand-in, then refit that over the effects' distribution there."""
        rows, rng = self.rows, np.random.default_rng(0)
        values = np.array([self.values[name] for name in rows.names])[:, None]
        if quadratic is None:
            quadratic = self._expanded(rows.linear(values, [np.zeros((*shape, 1)) for shape in self.shapes]), values)
        best: tuple[float, Quadratic, dict[Parameter, float]] | None = None
        last, share = -math.inf, 1.0
        for _ in range(25):
            self._use(quadratic)
            mode = max(find_modes(self, rng), key=lambda mode: mode.log_mass).x if self.starts.size else self.starts[0]
            height = float(self.smooth(mode[None])[0])
            # The same antithetic noise in every round, so that the rounds converge.
            noise = [partial(_paired_noise, sign=sign, count=12) for sign in (1, -1)]
            drawn = [part for normal in noise for part in self._draws(np.tile(mode, (12, 1)), normal)]
            values = np.hstack([part[1] for part in drawn])
            named = self.density.named(mode[None], values[:, :1])
            self.values = {name: float(value[0]) for name, value in named.items()}
            if best is None or height > best[0]:
                best = height, quadratic, self.values
            if abs(height - last) < 0.05 or not self.shapes:
                break
            last, share = height, share / (2 if height < last else 1)
            effects = [np.concatenate([part[2][g] for part in drawn], axis=-1) for g in range(len(self.shapes))]
            quadratic = self._expanded(rows.linear(values, effects), values).blended(quadratic, share)
        assert best
        if not math.isfinite(best[0]):
            raise PoorProposalError("no parameter values with a positive density were found")
        self.values = best[2]
        self._use(best[1])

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
        """Averaging each level of the widest factor over several draws divides their part of the noise."""
        rng = np.random.default_rng(0)

        def noise() -> float:
            logs = self.estimate(np.tile(self.starts[0], (200, 1)), rng)[0]
            return float(np.var(np.maximum(logs, logs.max() - 30)))

        variance = noise() if self.shapes else 0.0
        if variance > 0.7 and self.widest is not None:
            self.copies = min(_MOST_COPIES, math.ceil(variance / 0.5))
            self.cost += (self.copies - 1) * self.row_cost
            variance = noise()
        if not variance < 5:
            raise PoorProposalError("the group effects are too far from normal")
        self.noise_efficiency = math.exp(-variance)

    def _draws(self, x: Array, normal: Normal) -> Iterator[tuple[Array, Array, list[Array]]]:
        """The stand-in's log density, coefficients and effects, in small batches with the copies side by side."""
        density, copies = self.density, self.copies
        noise = normal((density.coefficients.first_given, len(x))).T
        for piece in density.pieces(x, noise, normal, copies):
            for part in chunks(len(piece.log_density), copies * self.rows.count, _CELLS):
                values = np.tile(piece.coefficients[:, part], copies)
                effects = [
                    piece.effects[g][..., part].reshape(*shape, -1)
                    if g == self.widest
                    else np.tile(piece.effects[g][..., part], copies)
                    for g, shape in enumerate(self.shapes)
                ]
                for name, value in zip(density.coefficients.names, values, strict=True):
                    if isinstance(name, Effect):
                        effects[name.grouping][name.coef, name.level] = value
                yield piece.log_density[part], values, effects

    def _weighed(self, log_density: Array, values: Array, effects: Sequence[Array]) -> tuple[Array, Array]:
        """The density with the square uncompleted, and each row's true log likelihood over its stand-in."""
        etas, direct = self.rows.linear(values, effects), values[self.rows.direct]
        (a, b, c), move = self.completing, direct[:, : len(log_density)] - self.quadratic.direct[:, None]
        added = b @ move - np.sum(move * (a @ move), axis=0) / 2 - c
        return log_density - added, self.rows(etas, direct) - self.quadratic(etas, direct)

    def smooth(self, x: Array) -> Array:
        """The mean log estimate over a fixed antithetic pair, which is near the variational lower bound."""
        copies, self.copies, total = self.copies, 1, np.zeros(len(x))
        signs = (1, -1) if self.shapes else (1,)
        with np.errstate(all="ignore"):
            for sign in signs:
                parts = [self._weighed(*part) for part in self._draws(x, partial(_paired_noise, sign=sign, count=1))]
                total += np.concatenate([base + ratios.sum(axis=0) for base, ratios in parts]) / len(signs)
        self.copies = copies
        return np.where(total < np.inf, total, -np.inf)

    def estimate(self, x: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        logs, states = [], []
        with np.errstate(all="ignore"):
            for part in self._draws(x, rng.standard_normal):
                (base, ratios), values, effects = self._weighed(*part), part[1], part[2]
                batch = len(base)
                if self.copies > 1 and self.widest is not None:
                    # Given all else the levels are independent, so each keeps one copy, in proportion to its weight.
                    levels = (self.by_level @ ratios).reshape(-1, self.copies, batch)
                    levels[np.isnan(levels)] = -np.inf
                    chosen = np.argmax(levels + rng.gumbel(size=levels.shape), axis=1)
                    ratios = special.logsumexp(levels, axis=1) - math.log(self.copies)
                    effects[self.widest] = np.take_along_axis(
                        effects[self.widest], (chosen * batch + np.arange(batch))[None], 2
                    )
                logs.append(base + ratios.sum(axis=0))
                states.append(np.vstack([values[:, :batch], *(e[..., :batch].reshape(-1, batch) for e in effects)]).T)
        log_density = np.concatenate(logs)
        return np.where(log_density < np.inf, log_density, -np.inf), np.vstack(states)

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
