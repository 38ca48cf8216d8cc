"""The integral of a differentiable density in any number of dimensions, by bridging from a normal one to draws of NUTS.

The warm-up fits the normal density, so that has seen none of the draws that it is bridged with. If it is near, the
posterior is averaged with its mirror image, which takes out any skew (warp III of Meng and Schilling 2002). If it is
far, geometric mixtures of the two stand between them (Gelman and Meng 1998).
"""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import count

import numpy as np
from scipy import special

from berm.arrays import Array, chunks
from berm.densities.base import Differentiable, PoorProposalError
from berm.densities.tilted import Tilted
from berm.evidence.batches import Batches, by_chain
from berm.evidence.bridge import WIDEST_STEP, bridge, effective_size
from berm.evidence.estimates import PATIENCE, LogEstimate, summed
from berm.maths import NUMPY
from berm.running import side_by_side
from berm.samplers.independence.importance import Sample
from berm.samplers.laplace import MOST_PEAKS, Peak, peaks

_PROPOSALS = 3  # for each draw of NUTS, which costs about 15 times as much
_SHARE_ERROR = 0.003  # less than that of a mode's share among 4,000 independent draws
_MOST_STAGES = 50  # each costs a sixth of a fit
_CACHE_CELLS = 250_000


class Stratum:
    """One mode's integral."""

    def __init__(self, peak: Peak, rng: np.random.Generator) -> None:
        self.draws = Batches(peak.density, peak.metric, rng)
        self.density, self.normal, self._seed = peak.density, self.draws.metric, int(rng.integers(2**62))
        first = self.draws[0]
        self.spread = float(np.std(first.log_density - self.normal.log_density(NUMPY, first.x.T)))
        steps = math.ceil(self.spread / WIDEST_STEP)
        self.powers = np.linspace(0, 1, 2 * steps if steps > 1 else 2)
        self._log_ratios: list[list[Array]] = []  # for each batch, at each power

    @cached_property
    def _stages(self) -> list[Batches]:
        def between(power: float, rng: np.random.Generator) -> Batches:
            density = Tilted(self.density, lambda m, x: (1 - power) * self.normal.log_density(m, x), power)
            return Batches(density, self.normal, rng, fitted=True)

        if len(self.powers) > _MOST_STAGES:
            raise PoorProposalError("the posterior is too far from any normal density")
        rngs = np.random.default_rng(self._seed).spawn(len(self.powers) - 2)
        return [*map(between, self.powers[1:-1], rngs), self.draws]

    def _log_ratio(self, x: Array, log_density: Array, power: float = 1.0) -> Array:
        if len(self.powers) == 2:
            log_density = np.logaddexp(log_density, self.density(2 * self.normal.centre - x)) - math.log(2)
        return (log_density - self.normal.log_density(NUMPY, x.T)) / power

    def _proposed(self, size: int, index: int) -> Array:
        def log_ratios(job: tuple[slice, np.random.Generator]) -> Array:
            x = self.normal.points(job[1].standard_normal((job[0].stop - job[0].start, self.density.dims)))
            return self._log_ratio(x, self.density(x))

        parts = chunks(size, self.density.dims, _CACHE_CELLS)
        rngs = np.random.default_rng([self._seed, index]).spawn(len(parts))
        return np.concatenate(side_by_side(log_ratios, list(zip(parts, rngs, strict=True))))

    def estimate(self, batches: int) -> LogEstimate:
        for index in range(len(self._log_ratios), batches):
            drawn = [
                self._log_ratio(*stage[index], power)
                for stage, power in zip(self._stages, self.powers[1:], strict=True)
            ]
            self._log_ratios.append([self._proposed(_PROPOSALS * len(drawn[0]), index), *drawn])
        proposed, *stages = map(list, zip(*self._log_ratios[:batches], strict=True))
        estimate = bridge([np.concatenate(proposed), *map(by_chain, stages)], self.powers.tolist())
        if not math.isfinite(estimate.log):
            raise PoorProposalError("the draws and the normal approximation do not overlap")
        return estimate


class Annealed:
    """Every reader sees the same sequence of estimates."""

    def __init__(self, found: list[Peak], rng: np.random.Generator) -> None:
        self.strata = [Stratum(peak, own) for peak, own in zip(found, rng.spawn(len(found)), strict=True)]

    @classmethod
    def of(cls, density: Differentiable, rng: np.random.Generator) -> "Annealed":
        if len(found := peaks(density, rng)) > MOST_PEAKS:
            raise PoorProposalError("the posterior has too many separate modes to be sure of having found them all")
        annealed = cls(found, rng)
        diverging = [one.draws.diverges for one in annealed.strata]
        if any(diverging) and annealed.shares[0] @ diverging > _SHARE_ERROR:
            raise PoorProposalError("NUTS diverges on this posterior")
        return annealed

    def _by_stratum(self) -> Iterator[list[LogEstimate]]:
        """Each time, the mode that adds most to the error gets more draws."""
        sizes, parts = [1] * len(self.strata), [one.estimate(1) for one in self.strata]
        while True:
            yield parts
            if (
                sum(
                    one.draws.seconds(size * (len(one.powers) - 1))
                    for one, size in zip(self.strata, sizes, strict=True)
                )
                > PATIENCE
            ):
                return
            worst = int(np.argmax([part.log + math.log(part.error + 1e-300) for part in parts]))
            sizes[worst] += 1 + sizes[worst] // 4
            parts[worst] = self.strata[worst].estimate(sizes[worst])

    def estimates(self) -> Iterator[LogEstimate]:
        return map(summed, self._by_stratum())

    @cached_property
    def shares(self) -> tuple[Array, float]:
        """Of the mass, for each mode, and the largest error of one."""
        for parts in self._by_stratum() if len(self.strata) > 1 else [[LogEstimate(0, 0)]]:
            logs, errors = np.array(parts).T
            shares = special.softmax(logs)
            if (error := float(np.max(shares * (1 - shares) * errors))) <= _SHARE_ERROR:
                break
        return shares, error

    @property
    def peaks(self) -> list[Peak]:
        """As the warm-up left them."""
        return [Peak(one.density, one.normal, one.estimate(1).log) for one in self.strata]

    def samples(self) -> Iterator[list[tuple[Differentiable, Sample]]]:
        """Ever more draws, thinned to be all but independent: for each mode, its density and weighted points."""
        strata = [(one, share) for one, share in zip(self.strata, self.shares[0], strict=True) if share > 0]
        firsts = [one.draws[0].x[:, axis] for one, _ in strata for axis in one.normal.leading]
        thin = math.ceil(max((len(x) / effective_size(by_chain([x])) for x in firsts), default=1))
        for start in count(0, 4):
            if sum(one.draws.seconds(start) for one, _ in strata) > PATIENCE:
                return
            points = [np.vstack([one.draws[start + k].x[::thin] for k in range(4)]) for one, _ in strata]
            yield [
                (one.density.whole, Sample(x, np.empty((len(x), 0)), np.full(len(x), math.log(share))))
                for (one, share), x in zip(strata, points, strict=True)
            ]
