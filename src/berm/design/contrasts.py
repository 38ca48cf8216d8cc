"""How a factor's levels become columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from berm.arrays import Array
from berm.design import bases
from berm.design.factors import level_named
from berm.errors import DataError, check_count, listed, suggest
from berm.limits import MOST_COLUMNS

Contrast: TypeAlias = str | Array | Sequence[float] | Sequence[Sequence[float]] | pd.DataFrame | Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Coding:
    name: str
    levels: tuple[str, ...]
    suffixes: tuple[str, ...]  # of the columns' names
    matrix: Array  # (levels, columns)


def _numbered(count: int, first: int = 1) -> list[str]:
    return [str(i) for i in range(first, first + count)]


def _helmert(k: int) -> Array:
    return np.eye(k, k - 1, -1) * np.arange(1, k) - np.triu(np.ones((k, k - 1)))


def _poly(k: int) -> tuple[list[str], Array]:
    scores = np.arange(k) - (k - 1) / 2
    suffixes = [".L", ".Q", ".C", *(f"^{i}" for i in range(4, k))][: k - 1]
    return suffixes, bases.polynomials(scores, *bases.learn_polynomials(scores, k - 1))


_NAMED: dict[str, Callable[[int], tuple[list[str], Array]]] = {
    "contr.treatment": lambda k: (_numbered(k - 1, 2), np.eye(k)[:, 1:]),
    "contr.sum": lambda k: (_numbered(k - 1), np.vstack([np.eye(k - 1), -np.ones(k - 1)])),
    "contr.helmert": lambda k: (_numbered(k - 1), _helmert(k)),
    "contr.poly": _poly,
    "contr.sdif": lambda k: ([f"{i + 1}-{i}" for i in range(1, k)], np.arange(1, k) / k - np.triu(np.ones((k, k - 1)))),
    # Orthonormal columns that sum to zero: one normal prior on them treats all levels alike (Rouder et al., 2012).
    "contr.equalprior": lambda k: (_numbered(k - 1), _helmert(k) / np.linalg.norm(_helmert(k), axis=0)),
}
ORDER_DEPENDENT = ("contr.helmert", "contr.poly", "contr.sdif")


def make_coding(variable: str, levels: tuple[str, ...], ordered: bool, contrast: Contrast | None) -> Coding:
    if len(levels) < 2:
        raise DataError(f"The factor '{variable}' has only one level ('{levels[0]}'), so it can have no effect.")
    if len(levels) > MOST_COLUMNS:
        raise DataError(f"The factor '{variable}' has {len(levels)} levels; use a group term, (1 | {variable}).")
    if contrast is None and not ordered:
        return Coding("contr.treatment", levels, levels[1:], np.eye(len(levels))[:, 1:])
    if contrast is None or isinstance(contrast, str):
        name = "contr.poly" if contrast is None else contrast
        if name not in _NAMED:
            raise DataError(f"Unknown contrast '{name}' for '{variable}'. {suggest(name, _NAMED)}")
        suffixes, matrix = _NAMED[name](len(levels))
        return Coding(name, levels, tuple(suffixes), matrix)
    if isinstance(contrast, Mapping) and _is_counted(contrast):
        return _completed(variable, _from_matrix(variable, levels, contrast["matrix"]), contrast["how_many"])
    return _from_matrix(variable, levels, contrast)


def _is_counted(contrast: Contrast | None) -> bool:
    return isinstance(contrast, Mapping) and set(contrast) == {"matrix", "how_many"}


def _completed(variable: str, given: Coding, how_many: int) -> Coding:
    """With further columns that are orthonormal, and orthogonal to the intercept and to those given."""
    check_count("how_many", how_many)
    levels, count = given.matrix.shape
    if not count <= how_many < levels:
        raise DataError(f"how_many for '{variable}' must be from {count} to {levels - 1}, not {how_many}.")
    basis, _ = np.linalg.qr(np.column_stack([np.ones(levels), given.matrix]), mode="complete")
    matrix = np.hstack([given.matrix, basis[:, count + 1 : how_many + 1]])
    return Coding(given.name, given.levels, (*given.suffixes, *_numbered(how_many - count, count + 1)), matrix)


def check_not_short(variable: str, coding: Coding, contrast: Contrast | None) -> None:
    """In R, `contrasts<-` adds the missing columns and `lm(contrasts =)` does not."""
    levels, count = coding.matrix.shape
    if count < levels - 1 and not _is_counted(contrast):
        raise DataError(
            f"The contrast matrix for '{variable}' has {count} of the {levels - 1} columns that {levels} levels need. "
            f'To add the rest, as contrasts<- does in R, give {{"matrix": ..., "how_many": {levels - 1}}}; '
            f'to fit only these, give {{"matrix": ..., "how_many": {count}}}.'
        )


def _from_matrix(variable: str, levels: tuple[str, ...], contrast: Contrast) -> Coding:
    try:
        table = pd.DataFrame(contrast).astype(float)
    except (TypeError, ValueError):
        raise DataError(f"The contrast for '{variable}' must be a name such as 'contr.sum' or a matrix.") from None
    misfit = DataError(
        f"The contrast matrix for '{variable}' has {len(table)} rows ({listed(table.index)}), but needs one for each "
        f"level in the complete rows of the data: {listed(levels)}."
    )
    if len(table) != len(levels):
        raise misfit
    if not isinstance(table.index, pd.RangeIndex):
        table = table.rename(index=lambda name: level_named(name, levels))
        if set(table.index) != set(levels):
            raise misfit
        table = table.loc[list(levels)]
    matrix = table.to_numpy(copy=True)
    with_intercept = np.column_stack([np.ones(len(levels)), matrix])
    if not (matrix.size and np.isfinite(matrix).all() and np.linalg.matrix_rank(with_intercept) > matrix.shape[1]):
        raise DataError(
            f"The contrast matrix for '{variable}' needs 1 to {len(levels) - 1} finite columns that are independent "
            "of each other and of the intercept."
        )
    unnamed = isinstance(table.columns, pd.RangeIndex)
    return Coding("custom", levels, tuple(_numbered(matrix.shape[1]) if unnamed else map(str, table.columns)), matrix)
