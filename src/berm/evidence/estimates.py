"""Monte Carlo estimates on the log scale, and the loop that refines one."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
from scipy import special

PATIENCE = 60.0  # rough seconds after which an integral settles for the error that it has

Progress = Callable[[float], None]


class LogEstimate(NamedTuple):
    """A natural logarithm and its Monte Carlo standard error."""

    log: float
    error: float

    def over(self, other: "LogEstimate") -> "LogEstimate":
        """The ratio to an independent estimate."""
        return LogEstimate(self.log - other.log, math.hypot(self.error, other.error))


class _Uncertain(Protocol):
    @property
    def error(self) -> float: ...


Estimate = TypeVar("Estimate", bound=_Uncertain)


def summed(parts: Sequence[LogEstimate]) -> LogEstimate:
    """Of independent estimates."""
    logs, errors = np.array(parts).T
    return LogEstimate(float(special.logsumexp(logs)), float(np.linalg.norm(special.softmax(logs) * errors)))


def refined(estimates: Iterable[Estimate], error: float, progress: Progress = lambda done: None) -> Estimate:
    """The first of ever better estimates that is good enough, or else the last."""
    for estimate in estimates:
        if estimate.error <= error:
            break
        progress((error / estimate.error) ** 2)
    return estimate
