"""Array types, and splitting long work into pieces of bounded memory."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]


def chunks(count: int, cells_each: int, cells: int = 4_000_000) -> list[slice]:
    """Split `count` items of `cells_each` numbers into slices of about `cells` numbers."""
    size = max(1, cells // max(1, cells_each))
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
