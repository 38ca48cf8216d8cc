"""Reading the samples and the settings of a t-test or a correlation."""

import math
from collections.abc import Mapping
from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from berm.arrays import Array
from berm.errors import BermError, DataError, PriorError, choose, rows_named, warn

_WIDTHS = (1e-6, 1e6)  # in standard units; a width beyond these is a slip


def read_number(argument: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not low < float(value) < high:
        wanted = "a finite number" if math.isinf(high) else f"a number between {low:g} and {high:g}"
        raise BermError(f"{argument} must be {wanted}, not {value!r}.")
    return float(value)


def read_width(argument: str, value: float | str, named: Mapping[str, float]) -> float:
    if isinstance(value, str):
        choose(argument, value, named)
        return named[value]
    width = read_number(argument, value)
    if not _WIDTHS[0] <= width <= _WIDTHS[1]:
        raise PriorError(
            f"{argument}, the prior's width, must be from {_WIDTHS[0]:g} to {_WIDTHS[1]:g}, not {width:g}."
        )
    return width


def read_sample(argument: str, values: ArrayLike) -> Array:
    """Without its missing values."""
    sample = _numbers(argument, values)
    return sample[_present(np.isnan(sample), f"of {argument}")]


def read_pairs(x: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
    """The complete pairs, matched by position."""
    first, second = _numbers("x", x), _numbers("y", y)
    if len(first) != len(second):
        raise DataError(f"x and y must be pairs, but x has {len(first)} values and y has {len(second)}.")
    if isinstance(x, pd.Series) and isinstance(y, pd.Series) and _misaligned(x.index, y.index):
        raise DataError(
            "x and y share index labels at different positions, so their pairs are ambiguous. Pair them by label with "
            "x.align(y), or by position with .to_numpy()."
        )
    kept = _present(np.isnan(first) | np.isnan(second), "of the pairs")
    return first[kept], second[kept]


def varies(values: Array, magnitude: float | None = None) -> bool:
    """By more than the rounding of numbers as large as `magnitude`, by default their own."""
    magnitude = np.abs(values).max() if magnitude is None else magnitude
    return bool(np.ptp(values) > 64 * np.finfo(float).eps * magnitude)


def _misaligned(first: pd.Index, second: pd.Index) -> bool:
    return not first.equals(second) and bool(first.isin(second).any())


def _numbers(argument: str, values: ArrayLike) -> Array:
    if isinstance(values, str):
        raise DataError(f"{argument} takes the values themselves, such as data[{values!r}].")
    try:
        series = pd.Series(values) if np.ndim(values) == 1 else None
        if series is None or series.dtype.kind in "mMc":
            raise TypeError
        numbers = pd.to_numeric(series).to_numpy(float, na_value=np.nan, copy=True)
    except (TypeError, ValueError) as cause:
        raise DataError(f"{argument} must be one column of numbers. {cause}".strip()) from None
    if np.isinf(numbers).any():
        raise DataError(f"{argument} is infinite in {rows_named(np.flatnonzero(np.isinf(numbers)))}.")
    return numbers


def _present(missing: Array, where: str) -> Array:
    if missing.any():
        warn(f"Left out {missing.sum()} {where} for missing values: {rows_named(np.flatnonzero(missing))}.")
    return ~missing
