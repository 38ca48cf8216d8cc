"""Effects that are analysed on one scale and reported on another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from berm.arrays import Array
from berm.errors import BermError, choose


@dataclass(frozen=True)
class Scale:
    analysed: str  # the name of the model's scale; empty where nothing is transformed
    reported: str
    to_reported: Callable[[Array], Array]
    to_analysed: Callable[[Array], Array]
    round_values: Sequence[Array] = ()  # sets of reported values that make good ticks, the densest first
    has_null: bool = True  # whether an analysed value of zero means no effect

    def report(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            reported = self.to_reported(values)
        if np.isinf(reported).any():
            raise BermError(f"Effects of up to {np.nanmax(values):.4g} cannot be on the {self.analysed} scale.")
        return reported


def _decades(leading: Sequence[float], step: int = 1) -> Array:
    return np.array([float(f"{digit}e{step * power}") for power in range(-12, 13) for digit in leading])


def _proportions(small: Array, *middle: float) -> Array:
    lower = np.r_[small[(small > 1e-9) & (small <= 0.1)], middle]
    return np.r_[lower, 0.5, 1 - lower[::-1]]


def _correlations(*positive: float) -> Array:
    return np.r_[np.negative(positive[::-1]), 0, positive]


_PLAIN = Scale("", "", np.asarray, np.asarray)
_SCALES = {
    "exp": Scale(
        "log",
        "Ratio",
        np.exp,
        np.log,
        [_decades([1, 2, 5]), _decades([1, 3]), *(_decades([1], step) for step in (1, 2, 3, 5, 10))],
    ),
    "tanh": Scale(
        "Fisher's z",
        "Correlation",
        np.tanh,
        np.arctanh,
        [
            _correlations(0.2, 0.4, 0.6, 0.8, 0.9, 0.95, 0.98, 0.99),
            _correlations(0.3, 0.6, 0.8, 0.9, 0.95, 0.98, 0.99),
            _correlations(0.5, 0.8, 0.95, 0.99, 0.999),
            _correlations(0.8, 0.99, 0.9999),
        ],
    ),
    "inv_logit": Scale(
        "logit",
        "Proportion",
        expit,
        logit,
        [
            _proportions(_decades([1, 2, 5]), 0.2, 0.3),
            _proportions(_decades([1, 3]), 0.25),
            *(_proportions(_decades([1], step)) for step in (1, 2)),
        ],
        has_null=False,
    ),
}


def scale_of(transform: str | None) -> Scale:
    if transform is None:
        return _PLAIN
    choose("transform", transform, _SCALES)
    return _SCALES[transform]
