"""The integral of a differentiable density in any number of dimensions, by bridging from a normal one to draws of NUTS.

The warm-up fits the normal density, so that has seen none of the draws that it is bridged with. If it is
far from the posterior, geometric mixtures of the two stand between them (Gelman and Meng 1998).
"""

import math
from collections.abc import Iterator
from itertools import count

import numpy as np
from scipy import special

from berm.arrays import Array, chunks
from berm.densities.base import Differentiable, PoorProposalError
from berm.densities.tilted import Tilted
from berm.evidence.bridge import bridge, effective_size
from berm.evidence.estimates import PATIENCE, LogEstimate, summed
from berm.maths import NUMPY
from berm.running import side_by_side
from berm.samplers.gradient.chains import TARGETS, Chains
from berm.samplers.independence.importance import Sample
from berm.samplers.laplace import MOST_PEAKS, Peak, peaks

_CHAINS, _WARM_UP, _TUNING, _FIRST, _DEPTH = 4, 400, 100, 250, 10
_PROPOSALS = 6  # for each draw of NUTS, which costs about 30 times as much
_WIDEST_STEP = 4.0  # the sd of the log ratio at which two shorter bridges become as cheap as one
_MOST_DIVERGENT = 0.002  # a share that cannot move the log by a tenth of the usual error
_SHARE_ERROR = 0.003  # less than that of a mode's share among 4,000 independent draws
_CELLS = 1_000_000


class _Stratum:
    """One mode's integral."""

    def __init__(self, peak: Peak, rng: np.random.Generator) -> None:
        self.rng, self.density = rng, peak.density
        top = Chains(peak.density, peak.metric, _CHAINS, rng, TARGETS[0], _DEPTH)
        top.warm_up(_WARM_UP)
        self.normal, self.stages, self.powers = top.metric, [top], np.array([0.0, 1.0])
        last = self._calm(top)
        if (steps := math.ceil(last.std() / _WIDEST_STEP)) > 1:
            self.powers = np.linspace(0, 1, 2 * steps)
            self.stages = [*map(self._between, self.powers[1:-1]), top]
        self.log_ratios = [self._proposed(_PROPOSALS * last.size), *map(self._calm, self.stages[:-1]), last]
        self.estimate = bridge(self.log_ratios, self.powers)

    def _between(self, power: float) -> Chains:
        density = Tilted(self.density, lambda m, x: (1 - power) * self.normal.log_density(m, x), power)
        chains = Chains(density, self.normal, _CHAINS, self.rng, TARGETS[0], _DEPTH)
        chains.tune(_TUNING, TARGETS[0])
        return chains

    def _calm(self, chains: Chains) -> Array:
        """A stage's first draws, with a step small enough for them not to diverge."""
        for target in TARGETS:
            if target > chains.target:
                chains.tune(_TUNING, target)
            log_ratios, divergent = self._drawn(chains, _FIRST)
            if divergent <= _MOST_DIVERGENT:
                return log_ratios
        if divergent > 5 * _MOST_DIVERGENT:
            raise PoorProposalError("NUTS diverges on this posterior")
        return log_ratios

    def _drawn(self, chains: Chains, length: int) -> tuple[Array, float]:
        """Log ratios, (chain, draw), and the share that diverged other than at an edge of the support."""
        power, parts, divergent = self.powers[1 + self.stages.index(chains)], [], 0
        for part in chunks(length, _CHAINS * self.density.dims, 4 * _CELLS):
            x, stats = chains.draw(part.stop - part.start)
            log_normal = self.normal.log_density(NUMPY, x.reshape(-1, x.shape[2]).T).reshape(x.shape[:2])
            parts.append((stats["lp"] - log_normal) / power)
            divergent += np.sum(stats["diverging"] & ~stats["blocked"])
        return np.hstack(parts), divergent / (_CHAINS * length)

    def _proposed(self, size: int) -> Array:
        def log_ratios(job: tuple[slice, np.random.Generator]) -> Array:
            part, rng = job
            x = self.normal.points(white := rng.standard_normal((part.stop - part.start, self.density.dims)))
            return self.density(x) + 0.5 * np.vecdot(white, white) + self.normal.log_volume

        parts = chunks(size, self.density.dims, _CELLS // 4)
        return np.concatenate(side_by_side(log_ratios, list(zip(parts, self.rng.spawn(len(parts)), strict=True))))

    def grow(self) -> None:
        """By half as many draws again."""
        length = self.log_ratios[-1].shape[1] // 2
        more = [self._proposed(_PROPOSALS * _CHAINS * length), *(self._drawn(one, length)[0] for one in self.stages)]
        self.log_ratios = [np.hstack(pair) for pair in zip(self.log_ratios, more, strict=True)]
        self.estimate = bridge(self.log_ratios, self.powers)


class Annealed:
    """Its estimates are kept, so that every reader sees the same ones."""

    def __init__(self, found: list[Peak], rng: np.random.Generator) -> None:
        self.strata = [_Stratum(peak, own) for peak, own in zip(found, rng.spawn(len(found)), strict=True)]
        self.history = [[one.estimate for one in self.strata]]
        if not math.isfinite(summed(self.history[0]).log):
            raise PoorProposalError("the draws and the normal approximation do not overlap")

    @classmethod
    def of(cls, density: Differentiable, rng: np.random.Generator) -> "Annealed":
        if len(found := peaks(density, rng)) > MOST_PEAKS:
            raise PoorProposalError("the posterior has too many separate modes to be sure of having found them all")
        return cls(found, rng)

    def _by_stratum(self) -> Iterator[list[LogEstimate]]:
        for index in count():
            if index == len(self.history):
                if sum(chains.seconds for one in self.strata for chains in one.stages) > PATIENCE:
                    return
                logs, errors = np.array(self.history[-1]).T
                self.strata[np.argmax(logs + np.log(errors))].grow()
                self.history.append([one.estimate for one in self.strata])
            yield self.history[index]

    def estimates(self) -> Iterator[LogEstimate]:
        return map(summed, self._by_stratum())

    def samples(self, rng: np.random.Generator) -> Iterator[list[tuple[Differentiable, Sample]]]:
        """Batches of all but independent draws: for each mode, its density and weighted points."""
        shares = self.shares()
        every = [Chains(one.density, one.normal, _CHAINS, rng, one.stages[-1].target, _DEPTH) for one in self.strata]
        thins = []
        for chains in every:
            chains.tune(_TUNING, chains.target)
            x = chains.draw(_FIRST)[0]
            thins.append(
                math.ceil(x[..., 0].size / min(effective_size(x[..., axis]) for axis in chains.metric.leading))
            )
        length = min(_FIRST * 4, 1 + 4 * _CELLS // self.strata[0].density.dims)
        while sum(chains.seconds for chains in every) < PATIENCE:
            points = [
                chains.draw(length, thin)[0].reshape(_CHAINS * length, -1)
                for chains, thin in zip(every, thins, strict=True)
            ]
            yield [
                (chains.density.whole, Sample(x, np.empty((len(x), 0)), np.full(len(x), math.log(share))))
                for chains, x, share in zip(every, points, shares, strict=True)
                if share > 0
            ]

    @property
    def peaks(self) -> list[Peak]:
        """As the warm-up left them."""
        return [
            Peak(one.density, one.normal, first.log) for one, first in zip(self.strata, self.history[0], strict=True)
        ]

    def shares(self) -> Array:
        """Of the mass, for each mode."""
        for parts in self._by_stratum():
            logs, errors = np.array(parts).T
            shares = special.softmax(logs)
            if np.max(shares * (1 - shares) * errors) <= _SHARE_ERROR:
                break
        return shares
