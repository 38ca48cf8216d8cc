"""An unbiased estimate of the posterior density of all but the group effects.

The effects are drawn from the collapsed engine's Gaussian conditional under a quadratic stand-in for the likelihood,
and weighted by the true likelihood over the stand-in. The stand-in decides only how noisy the estimate is.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import product

import numpy as np

from berm.arrays import Array, chunks
from berm.engines.adaptive.modes import Mode, find_modes
from berm.engines.adaptive.target import PoorProposalError
from berm.engines.collapsed.density import Density, absorb_points
from berm.engines.collapsed.elimination import Normal
from berm.engines.collapsed.pilot import Pilot
from berm.engines.guided.blocks import Block, blocks_of
from berm.engines.guided.copies import useful_counts
from berm.engines.guided.levels import Given, Levels
from berm.engines.guided.quadratic import Quadratic, expand
from berm.engines.guided.rows import RowLikelihood
from berm.engines.guided.summed import SummedRows, is_summed
from berm.engines.running import side_by_side
from berm.errors import UnsupportedError
from berm.model.constraints import Constraint, Effect, Parameter
from berm.model.spec import ModelSpec, sd_name
from berm.model.starts import rival_starts, starting_values

_MOST_PARAMETERS = 50
_MOST_EFFECTS = 10_000
_BLOCK_ROWS = 600  # counting each copy
_JOB_SECONDS = 0.01  # the least work that is worth sharing among threads
_CELLS = 60_000  # small enough for the several temporaries of a log density to stay in the processor's cache


class Guided:
    """A `Target` like `Density`. Its noise is the coefficients and effects that were drawn."""

    def __init__(
        self,
        spec: ModelSpec,
        constraints: Sequence[Constraint] = (),
        near: "Guided | None" = None,
        patience: float = math.inf,
    ) -> None:
        """`near`, for the same model under other constraints, is where the search for the stand-in starts.

        It gives up before that search if sampling cannot take less than `patience` seconds.
        """
        self.spec, self.constraints, self.patience = spec, constraints, patience
        self.shapes = [(len(grouping.coefs), len(grouping.levels)) for grouping in spec.design.groupings]
        count, effects = len(spec.distributions) + len(spec.cors), sum(map(math.prod, self.shapes))
        if count > _MOST_PARAMETERS or effects > _MOST_EFFECTS:
            raise UnsupportedError(
                f"Unless a model is Gaussian, the collapsed engine takes up to {_MOST_PARAMETERS} parameters and "
                f"{_MOST_EFFECTS} group effects; this one has {count} and {effects}."
            )
        self.rows: RowLikelihood = near.rows if near else (SummedRows if is_summed(spec) else RowLikelihood)(spec)
        self.blocks_by_size: dict[tuple[int | None, int], list[Block]] = near.blocks_by_size if near else {}
        start = starting_values(spec)
        self.values: dict[Parameter, float] = dict(near.values) if near else dict(start.values.items())
        self.units, self.eta_units = start.units, start.eta_units
        if isinstance(self.rows, SummedRows):
            self.eta_units = self.rows.units(start.eta_units)
        # The stand-in is far off once a predictor that it is not linear in moves, or a sigma that few rows inform.
        self.is_curved = len(self.rows.x) > 1 or self.rows.design.formula.nl
        has_scales = any(self.rows.names[i] in spec.dpars for i in self.rows.direct)
        self.searches_with_refits = self.is_curved or (has_scales and self.rows.count < 12 * effects)
        self.has_conflict = False  # between a prior and the data
        with np.errstate(all="ignore"):
            first = dict.fromkeys(spec.cors, 0.0) | self.values
            self._settle(near.quadratic if near else None)
            self._seek_rivals(first)
        self.noise_dims = len(self.density.coefficients.names) + effects
        self._choose_levels()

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
        self._use_levels(self.searches_with_refits, 1)

    def _use_levels(self, refits: bool, copies: int) -> None:
        elimination = self.density.elimination
        widest = None if self.density.levels or not (refits or copies > 1) else elimination.arrangement.widest
        key = widest, _BLOCK_ROWS // 2 ** int(math.log2(copies))
        if key not in self.blocks_by_size:
            self.blocks_by_size[key] = blocks_of(self.rows, *key)
        self.blocks = self.blocks_by_size[key]
        self.quadratics = [self.quadratic.part(block.positions) for block in self.blocks]
        self.levels = None
        if widest is not None:
            self.levels = Levels(self.blocks, widest, elimination.products, 1e-3 * self.eta_units, refits, copies)
        self.cost = self._cost(refits, copies) if self.levels else self._cost(False, 1)

    def _cost(self, refits: bool, copies: int) -> float:
        rows, effects = self.rows, list(map(math.prod, self.shapes))
        evaluations = copies + refits * (1 + math.comb(len(rows.x) + 2, 2))
        each_row = 2 * len(rows.x) + evaluations * (2 + 2 * len(rows.x) + 6 * min(len(rows.direct), 2))
        each_level = 12 * (copies + 4 * refits) * max(effects) if evaluations > 1 and effects else 0
        return self.density.cost + 1e-9 * (rows.count * each_row + each_level + 25 * sum(effects))

    def _settle(self, quadratic: Quadratic | None) -> None:
        """Variational EM: find the mode under the stand-in, then refit that over the effects' distribution there."""
        rows, rng = self.rows, np.random.default_rng(0)
        values = np.array([self.values[name] for name in rows.names])[:, None]
        if quadratic is None:
            quadratic = self._expanded(rows.linear(values, [np.zeros((*shape, 1)) for shape in self.shapes]), values)
            # Small sds keep the first steps of the group effects short.
            self.values |= {name: self.values[name] / 10 for name in self.spec.sds}
        best: tuple[float, Quadratic, dict[Parameter, float]] | None = None
        last, last_gain, share = -math.inf, 0.0, 1.0
        for _ in range(25):
            self._use(quadratic)
            if seconds_to_sample(self.starts.shape[1], self.cost) > self.patience:
                raise UnsupportedError("NUTS would be faster.")
            if best:  # only the first search looks for other modes
                self.scale_axes = []
            peak = self._modes(rng, from_peaks=best is None)[0]
            mode = peak.x
            height = float(self.smooth(mode[None])[0])
            # The same antithetic noise in every round, so that the rounds converge.
            noise = [partial(_paired_noise, sign=sign, count=12) for sign in (1, -1)]
            drawn = [part for normal in noise for part in self._draws(np.tile(mode, (12, 1)), normal, None)]
            values = np.hstack([part[1] for part in drawn])
            self.values = self._values_at(mode)
            if best is None or height > best[0] - 0.3:  # of two that are as good, the later is made for the mode
                best = height, quadratic, self.values
            gain = height - last
            if abs(gain) < 0.2 or 0 < gain < min(1, last_gain / 5) or not self.shapes:
                break
            last_gain = gain if math.isfinite(gain) else 0.0
            last, share = height, share / (2 if height < last else 1)
            effects = [np.concatenate([part[2][g] for part in drawn], axis=-1) for g in range(len(self.shapes))]
            quadratic = self._expanded(rows.linear(values, effects), values).blended(quadratic, share)
        assert best
        if not math.isfinite(best[0]):
            raise PoorProposalError("no parameter values with a positive density were found")
        self.values = best[2]
        if best[1] is not self.quadratic:
            self._use(best[1])
            self.scale_axes = []
            peak = self._modes(rng)[0]
        self._start_from([peak])

    def _modes(self, rng: np.random.Generator, from_peaks: bool = False) -> list[Mode]:
        if not self.starts.size:
            return [Mode(self.starts[0], np.eye(0), 0.0)]
        return sorted(find_modes(self, rng, from_peaks), key=lambda mode: -mode.log_mass)

    def _start_from(self, modes: list[Mode]) -> None:
        self.modes, self.starts, self.scale_axes = modes, np.array([mode.x for mode in modes]), []

    def _seek_rivals(self, first: Mapping[Parameter, float]) -> None:
        """Look for other modes where there may be any, make the stand-in for the greatest, and start from them all."""
        rng, others = np.random.default_rng(0), rival_starts(self.spec, self.values)
        if self.spec.sds and not self.spec.design.formula.nl:
            # Group effects may have absorbed a conflict, which then shows only without them.
            pooled = self._pooled()
            if rivals := rival_starts(self.spec, pooled):
                others, self.has_conflict = [*others, pooled, *rivals], True
        if not (self.starts.size and (others or self.constraints)):
            return
        self.searches_with_refits |= bool(self.rows.direct)
        self._use_levels(self.searches_with_refits, 1)
        guesses = [self.values, first, *others]
        for last_round in (False, True):
            self.starts = self.density.encode({str(k): np.array([g.get(k, 0.0) for g in guesses]) for k in self.values})
            coefficients = self.density.coefficients
            pivots = [coefficients.rows[i].pivot for i in coefficients.coordinates]
            scales = [i for i, name in enumerate(pivots, len(self.density.variances.free)) if name in self.spec.dpars]
            self.scale_axes = self.density.scale_axes + scales
            own, height = self.starts[0], float(self.smooth(self.starts[:1])[0])
            self._start_from(self._modes(rng))
            modes = self.starts
            if last_round or self.smooth(modes[:1])[0] < height + 2 or (modes[0] == own).all():
                return
            guesses = [self._values_at(mode) for mode in modes]
            self.values = dict(guesses[0])
            self._settle(None if self.is_curved else self.quadratic)
            guesses.insert(0, self.values)  # settling may have slid into another mode

    def _pooled(self) -> dict[Parameter, float]:
        """The stand-in's least-squares coefficients, with sds too small to matter."""
        model = self.density.model
        values = np.array([self.values[name] for name in model.names])
        linear = np.setdiff1d(np.arange(len(values)), self.rows.direct)
        values[linear] += np.linalg.lstsq(model.x[:, linear], model.y - model.x @ values)[0]
        small = {name: min(self.values[name], self.units[name]) / 20 for name in self.spec.sds}
        return self.values | dict(zip(model.names, values.tolist(), strict=True)) | small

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

    def _choose_levels(self) -> None:
        """Take the proposal for the widest factor that costs least for an effective draw, by measuring its noise."""
        rng, widest = np.random.default_rng(0), self.density.elimination.arrangement.widest
        modes = self.modes
        self.noise_efficiency = 1.0
        if not self.shapes:
            return
        around = [
            mode.x + rng.standard_normal((80, len(mode.x))) @ np.linalg.cholesky(mode.covariance).T for mode in modes
        ]
        options = [(False, 1)]
        if widest is not None and not self.density.levels:
            # Refits follow a posterior into the far places where the stand-in's noise was not measured.
            is_risky = self.is_curved or (len(modes) > 1 and bool(self.rows.direct))
            refitting = [True] if is_risky else [False, True] if self.searches_with_refits else [False]
            options = list(product(refitting, useful_counts(self.shapes[widest][0])))
            if self.has_conflict:  # a ridge may lead to large sds, where the noise is far greater than at the modes
                options = [option for option in options if option[1] >= min(8, options[-1][1])]
        best = math.inf, math.inf, options[0]
        for cost, option in sorted((max(self._cost(*option), 1e-5) + 1e-5, option) for option in options):
            if 1.15 * cost > best[0]:
                break
            self._use_levels(*option)
            variance = max(self._noise(x, rng) for x in around)
            # The noise counts more than once, as it grows away from the mode.
            best = min(best, (cost * math.exp(min(2 * variance, 50)), variance, option))
        if not best[1] < 5:
            raise PoorProposalError("the group effects are too far from normal")
        self._use_levels(*best[2])
        self.noise_efficiency = math.exp(-best[1])
        # Copies cannot reduce the noise of a second factor, whose weights are then too heavy-tailed to end well.
        if len(self.shapes) > 1 and self.noise_efficiency < 0.5 and self.patience < math.inf:
            raise UnsupportedError("NUTS would be faster.")

    def _noise(self, x: Array, rng: np.random.Generator) -> float:
        """The variance of the log estimate, at those of these points that are in the posterior's bulk."""
        logs = np.sort(self.estimate(np.tile(x, (3, 1)), rng)[0].reshape(3, -1), axis=0)
        logs = logs[:, logs[2] > np.quantile(logs[2], 0.7, method="lower") - 4 - x.shape[1] / 2]
        # The low side of the weights is long, but does no harm. For normal noise this mean square is 1.18 variances.
        return float(np.mean(np.minimum(logs[2] - logs[1], 10) ** 2) / 1.18) if logs.size else math.inf

    def _draws(
        self, x: Array, normal: Normal, rng: np.random.Generator | None
    ) -> Iterator[tuple[Array, Array, list[Array]]]:
        """The log estimate, the coefficients and the effects, in small batches."""
        density, levels, rows = self.density, self.levels, self.rows
        cells = max(block.rows.count for block in self.blocks) * (levels.copies if levels and rng else 1)
        noise = normal((density.coefficients.first_given, len(x))).T
        for piece in density.pieces(x, noise, normal, widest_mean=bool(levels)):
            for part in _evenly(len(piece.log_density), cells, _CELLS):
                values, effects = (
                    piece.coefficients[:, part],
                    [np.ascontiguousarray(piece.effects[g][..., part]) for g in range(len(self.shapes))],
                )
                for name, value in zip(density.coefficients.names, values, strict=True):
                    if isinstance(name, Effect):
                        effects[name.grouping][name.coef, name.level] = value
                direct = values[rows.direct]
                (a, b, c), move = self.completing, direct - self.quadratic.direct[:, None]
                stand_in, true, kept = b @ move - np.sum(move * (a @ move), axis=0) / 2 - c, np.zeros(1), []
                for block, quadratic in zip(self.blocks, self.quadratics, strict=True):
                    etas = block.linear(values, effects)
                    stand_in += quadratic(etas, direct)
                    if levels:
                        kept.append(etas)
                    else:
                        true = true + block.rows(etas, direct).sum(axis=0)
                if levels:
                    g = levels.grouping
                    given = Given(kept, direct, effects[g], piece.covariances[g].precision[..., part])
                    effects[g], true = levels.draw(given, normal, rng)
                log_density = piece.log_density[part] + true - stand_in
                # Absurdly far out, the stand-in is so large that dividing it out leaves only rounding error.
                usable = (log_density < np.inf) & (np.abs(stand_in) < 1e11)
                yield np.where(usable, log_density, -np.inf), values, effects

    def smooth(self, x: Array) -> Array:
        """The mean log estimate over a fixed antithetic pair, which is near the variational lower bound."""
        noises = [partial(_paired_noise, sign=sign, count=1) for sign in ((1, -1) if self.shapes else (1,))]

        def heights(normal: Normal) -> Array:
            return np.concatenate([part[0] for part in self._draws(x, normal, None)])

        with np.errstate(all="ignore"):
            is_long = len(x) * self.cost > _JOB_SECONDS / 4
            return np.mean(side_by_side(heights, noises) if is_long else list(map(heights, noises)), axis=0)

    def estimate(self, x: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        logs, states = np.empty(len(x)), np.empty((len(x), self.noise_dims))

        def fill(job: tuple[slice, int]) -> None:
            start, own = job[0].start, np.random.default_rng(job[1])
            for log_density, values, effects in self._draws(x[job[0]], own.standard_normal, own):
                part = slice(start, start := start + len(log_density))
                logs[part] = log_density
                states[part] = np.vstack([values, *(effect.reshape(-1, len(log_density)) for effect in effects)]).T

        seconds = len(x) * self.cost
        count = 4 if seconds > 4 * _JOB_SECONDS and len(x) > 200 else 2 if seconds > _JOB_SECONDS else 1
        parts = chunks(len(x), 1, math.ceil(len(x) / count))
        with np.errstate(all="ignore"):
            side_by_side(fill, list(zip(parts, rng.integers(2**63, size=len(parts)).tolist(), strict=True)))
        return logs, states

    def complete(
        self, x: Array, noise: Array, rng: np.random.Generator, effects: Sequence[Array] = ()
    ) -> dict[Parameter, Array]:
        ends = np.cumsum([len(self.density.coefficients.names), *map(math.prod, self.shapes)])
        values, *drawn = np.split(noise, ends[:-1], axis=1)
        for out, effect, shape in zip(effects, drawn, self.shapes, strict=False):
            out[:] = effect.reshape(-1, *shape).swapaxes(1, 2)
        return self.density.named(x, values.T)


def seconds_to_sample(dims: int, cost: float) -> float:
    """Roughly, for adapting a proposal and for 1,000 effective draws, at `cost` seconds an evaluation."""
    return (4000 + 80 * dims**2) * cost


def _evenly(count: int, cells_each: int, cells: int) -> list[slice]:
    """Like `chunks`, without a small one at the end."""
    return chunks(count, 1, math.ceil(count / max(1, round(count * cells_each / cells))))


@cache
def _fixed_noise(shape: tuple[int, ...]) -> Array:
    return np.random.default_rng(shape).standard_normal(shape)


def _paired_noise(shape: tuple[int, ...], sign: int, count: int) -> Array:
    """The same `count` draws again and again along the batch, which is the last axis."""
    return sign * _fixed_noise((*shape[:-1], count))[..., np.arange(shape[-1]) % count]
