"""Integrals and ratios of integrals, by importance sampling to a stated error."""

import math
from collections.abc import Iterator

import numpy as np

from berm.arrays import Array
from berm.densities.base import MOST_CELLS, LogDensity, PoorProposalError
from berm.evidence.estimates import PATIENCE, LogEstimate, Progress, refined
from berm.samplers.independence.importance import Sample, adapt, propose
from berm.samplers.independence.proposal import Proposal
from berm.samplers.modes import rival_modes

_MOST_POINTS = 2_000_000
_RETRIES = 4
_UNEVEN = "the importance weights are too uneven to trust"


class Stream:
    """Batches of weighted draws from one adapted proposal. They are kept, so that every reader sees the same ones."""

    def __init__(self, target: LogDensity, proposal: Proposal, efficiency: float, seed: int) -> None:
        self.target, self.proposal, self.seed = target, proposal, seed
        self.rng = np.random.default_rng(seed)
        self.limit = min(_MOST_POINTS, PATIENCE / target.cost, MOST_CELLS / (1 + target.noise_dims))
        self.batches = [propose(target, proposal, int(max(2000, min(self.limit / 3, 700 / efficiency))), self.rng)]
        self.efficiency = self.batches[0].efficiency  # when the proposal was new

    @classmethod
    def adapted(cls, target: LogDensity, rng: np.random.Generator, previous: "Stream | None" = None) -> "Stream":
        """`previous`, for a similar target with the same coordinates, may save the adaptation."""
        seed = int(rng.integers(2**62))
        if previous and previous.proposal.covers(rival_modes(target, rng)):
            stream = cls(target, previous.proposal, previous.efficiency, seed)
            if stream.efficiency > 0.85 * previous.efficiency:
                stream.efficiency = previous.efficiency
                return stream
        stream = cls(target, *adapt(target, rng), seed)
        for _ in range(_RETRIES):
            if stream.batches[0].is_trustworthy:
                return stream
            stream = stream.mended(stream.batches[0])
        raise PoorProposalError(_UNEVEN)

    def mended(self, sample: Sample) -> "Stream":
        """A fresh stream whose proposal has learned from what this one's heaviest weights found."""
        return Stream(self.target, self.proposal.split(sample.x, sample.weights), self.efficiency / 2, self.seed + 1)

    def __iter__(self) -> Iterator[Sample]:
        count = index = 0
        while count < self.limit:
            if index == len(self.batches):
                self.batches.append(propose(self.target, self.proposal, max(2000, count // 3), self.rng))
            yield self.batches[index]
            count, index = count + len(self.batches[index]), index + 1


def mean_weight(sample: Sample) -> LogEstimate:
    mean = sample.weights.mean()
    error = sample.weights.std() / mean / math.sqrt(len(sample))
    return LogEstimate(float(sample.log_weights.max() + np.log(mean)), float(error))


def integral(stream: Stream, error: float, progress: Progress = lambda done: None) -> LogEstimate:
    """The log of the target's integral."""
    batches: list[Sample] = []

    def has_gap() -> bool:
        """Once a heavy weight has shown a gap in the proposal, mending that is quicker than averaging it away."""
        return bool(retries_left) and Sample.joined(batches).efficiency < 0.4 * stream.efficiency

    def estimates() -> Iterator[LogEstimate]:
        batches.clear()
        for batch in stream:
            batches.append(batch)
            yield mean_weight(Sample.joined(batches))
            if has_gap():
                return

    for retries_left in reversed(range(_RETRIES)):  # noqa: B007
        estimate, sample = refined(estimates(), error, progress), Sample.joined(batches)
        if sample.is_trustworthy and not has_gap():
            return estimate
        stream = stream.mended(sample)
    raise PoorProposalError(_UNEVEN)


def nearby_ratio(
    stream: Stream, other: LogDensity, error: float, rng: np.random.Generator, progress: Progress
) -> LogEstimate | None:
    """The integral of `other` over that of the stream's target, from the same points, so that most noise cancels.

    None unless the two are so alike that one proposal serves both.
    """
    if not stream.proposal.covers(rival_modes(other, rng)):
        return None
    below, above = list[Sample](), list[Sample]()

    def estimates() -> Iterator[LogEstimate]:
        for batch in stream:
            log_density, noise = other.estimate(batch.x, rng)
            below.append(batch)
            above.append(Sample(batch.x, noise, log_density - stream.proposal.logpdf(batch.x)))
            top, bottom = Sample.joined(above), Sample.joined(below)
            if top.ess < 0.4 * bottom.ess:
                raise PoorProposalError(_UNEVEN)
            yield LogEstimate(mean_weight(top).log - mean_weight(bottom).log, ratio_error(top.weights, bottom.weights))

    try:
        estimate = refined(estimates(), error, progress)
    except PoorProposalError:
        return None
    return estimate if Sample.joined(above).is_trustworthy and Sample.joined(below).is_trustworthy else None


def ratio_error(top: Array, bottom: Array) -> float:
    """The standard error of `log(sum(top) / sum(bottom))` for paired terms, by the delta method."""
    return math.sqrt(np.sum((top / top.sum() - bottom / bottom.sum()) ** 2))
