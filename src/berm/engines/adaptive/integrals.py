"""Integrals and ratios of integrals, by importance sampling to a stated error."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from berm.arrays import Array
from berm.engines.adaptive.importance import LogEstimate, Sample, adapt, propose
from berm.engines.adaptive.proposal import Proposal
from berm.engines.adaptive.target import PoorProposalError, Target

_PATIENCE = 60.0  # rough seconds after which an integral settles for the error that it has
_MOST_POINTS = 2_000_000

Progress = Callable[[float], None]


class Stream:
    """Batches of weighted draws from one adapted proposal. They are kept, so that every reader sees the same ones."""

    def __init__(self, target: Target, rng: np.random.Generator, previous: "Stream | None" = None) -> None:
        """`previous`, for a similar target with the same coordinates, may save the adaptation."""
        self.target, self.rng = target, rng
        self.limit = min(_MOST_POINTS, _PATIENCE / target.cost)
        self.proposal: Proposal
        self.batches: list[Sample]
        if previous and self._start(previous.proposal, previous.efficiency).efficiency > 0.8 * previous.efficiency:
            self.efficiency: float = previous.efficiency
            return
        proposal, self.efficiency = adapt(target, rng)
        for _ in range(3):
            if (first := self._start(proposal, self.efficiency)).is_trustworthy:
                self.efficiency = first.efficiency
                return
            proposal, self.efficiency = proposal.refitted(first.x, first.weights), self.efficiency / 2
        raise PoorProposalError("the importance weights are too uneven to trust")

    def _start(self, proposal: Proposal, efficiency: float) -> Sample:
        self.proposal = proposal
        self.batches = [propose(self.target, proposal, int(max(2000, min(self.limit / 3, 700 / efficiency))), self.rng)]
        return self.batches[0]

    def __iter__(self) -> Iterator[Sample]:
        count = index = 0
        while count < self.limit:
            if index == len(self.batches):
                self.batches.append(propose(self.target, self.proposal, max(2000, count // 3), self.rng))
            yield self.batches[index]
            count, index = count + len(self.batches[index]), index + 1


def integral(stream: Stream, error: float, progress: Progress) -> LogEstimate:
    """The log of the target's integral."""
    batches = []
    for batch in stream:
        batches.append(batch)
        if (sample := Sample.joined(batches)).estimate.error <= error:
            break
        progress((error / sample.estimate.error) ** 2)
    if not sample.is_trustworthy:
        raise PoorProposalError("the importance weights are too uneven to trust")
    return sample.estimate


def nearby_ratio(
    stream: Stream, other: Target, error: float, rng: np.random.Generator, progress: Progress
) -> LogEstimate | None:
    """The integral of `other` over that of the stream's target, from the same points, so that most noise cancels.

    None unless the two are so alike that one proposal serves both.
    """
    below, above = [], []
    for batch in stream:
        noise = rng.standard_normal((len(batch), other.noise_dims))
        below.append(batch)
        above.append(Sample(batch.x, noise, other(batch.x, noise) - stream.proposal.logpdf(batch.x)))
        top, bottom = Sample.joined(above), Sample.joined(below)
        if not np.isfinite(top.log_weights.max()) or top.ess < 0.4 * bottom.ess:
            return None
        estimate = LogEstimate(top.estimate.log - bottom.estimate.log, ratio_error(top.weights, bottom.weights))
        if estimate.error <= error:
            break
        progress((error / estimate.error) ** 2)
    return estimate if top.is_trustworthy and bottom.is_trustworthy else None


def ratio_error(top: Array, bottom: Array) -> float:
    """The standard error of `log(sum(top) / sum(bottom))` for paired terms, by the delta method."""
    return math.sqrt(np.sum((top / top.sum() - bottom / bottom.sum()) ** 2))
