"""Array types, and a few ways to arrange rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

Array = NDArray[Any]
Matrix = Any  # a 2-d array, or one of SciPy's sparse ones


def chunks(count: int, cells_each: int, cells: int = 4_000_000) -> list[slice]:
    """Split `count` items of `cells_each` numbers into slices of about `cells` numbers."""
    size = max(1, cells // max(1, cells_each))
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def distinct_rows(columns: Iterable[Array], count: int) -> tuple[Array, Array]:
    """The first of each set of equal rows, in order, and for each of the `count` rows the number of its set."""
    sets = np.zeros(count, np.int64)
    for column in columns:
        codes, values = pd.factorize(column, use_na_sentinel=False)
        sets, found = pd.factorize(sets * len(values) + codes)
        if len(found) == count:
            break
    return np.unique(sets, return_index=True)[1], sets


def by_level(codes: Array, z: Array, levels: int) -> Matrix:
    """Each row of `z` in the columns of its level: (rows, coefs * levels), with all levels of one coef together."""
    columns, starts = np.arange(z.shape[1]) * levels + codes[:, None], np.arange(len(z) + 1) * z.shape[1]
    return sparse.csr_array((z.flatten(), columns.ravel(), starts), shape=(len(z), z.shape[1] * levels))


def parents(codes: Array, outer: Array) -> Array | None:
    """For each level of a factor, its level of another one, if it is nested in that."""
    parent = np.zeros(codes.max(initial=-1) + 1, int)
    parent[codes] = outer
    return parent if (parent[codes] == outer).all() else None
