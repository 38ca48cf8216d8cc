"""Numbers as text, to the precision that their uncertainty supports."""

import math
from collections.abc import Sequence

import numpy as np

from berm.arrays import Array

_MOST_DECIMALS = 4
_LARGEST_PLAIN = 1e7


def format_rows(values: Array, errors: Sequence[float] | Array) -> list[list[str]]:
    """A table in which each row is rounded by at most a quarter of its error.

    The rows share a number of decimals: brms's two, unless an error is below 0.02. A row too small or too large for
    that is in scientific notation.
    """
    sizes = [float(np.max(np.abs(row), initial=0, where=np.isfinite(row))) for row in values]
    needs = [_decimals(size, error) for size, error in zip(sizes, errors, strict=True)]
    plain = [need <= _MOST_DECIMALS and size < _LARGEST_PLAIN for size, need in zip(sizes, needs, strict=True)]
    decimals = max([2, *(need for need, is_plain in zip(needs, plain, strict=True) if is_plain)])
    return [
        [_plain(value, decimals) if is_plain else _scientific(value, need) for value in row]
        for row, need, is_plain in zip(values, needs, plain, strict=True)
    ]


def _decimals(size: float, error: float) -> int:
    if error > 0 and math.isfinite(error):
        return 1 - _exponent(5 * error)
    # A constant has no error to go by, so it shows its own digits, up to four.
    return len(f"{size:.3e}".split("e")[0].replace(".", "").rstrip("0")) - 1 - _exponent(size) if size else 0


def _exponent(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def _plain(value: float, decimals: int) -> str:
    return "NA" if math.isnan(value) else f"{value:z.{decimals}f}"


def _scientific(value: float, decimals: int) -> str:
    if value == 0 or not math.isfinite(value):
        return _plain(value, 0)
    return f"{value:.{min(15, max(2, _exponent(value) + decimals))}e}"
