"""Factors: labels as text, in R's order."""

import re
from collections.abc import Collection, Sequence
from numbers import Real

import numpy as np
import pandas as pd

from berm.arrays import Array
from berm.errors import DataError
from berm.io.data.labels import LOGICAL_LEVELS, collation_key, label


def level_named(value: object, levels: Collection[str]) -> str:
    """The level that a label in another table refers to."""
    return name if (name := label(value)) in levels else name.strip()


def level_numbers(levels: Sequence[str]) -> Array | None:
    """The numbers that the levels spell, if each spells another."""
    texts = pd.Series([level.replace("−", "-") for level in levels], dtype=object)
    numbers = pd.to_numeric(texts, errors="coerce").to_numpy(float)
    return numbers if np.isfinite(numbers).all() and len(set(numbers)) == len(numbers) else None


def is_alphabetical(levels: list[str]) -> bool:
    """As pandas sorts text, or as R does."""
    return levels in (sorted(levels), sorted(levels, key=collation_key))


def order_is_evident(levels: Sequence[str]) -> bool:
    """Whether the levels are single letters, or each has a larger number than the last, as 'T1' or '1 = never'."""
    found = [re.search(r"(?:^[-+])?\d+(?:\.\d+)?", level) for level in levels]
    numbers = [float(match[0]) for match in found if match]
    if len(numbers) == len(levels):
        return bool((np.diff(numbers) > 0).all())
    return all(len(level) == 1 and level.isascii() for level in levels) or len(levels) < 2


def logical(values: Array) -> pd.Categorical:
    return pd.Categorical.from_codes(np.where(np.isnan(values), -1, values != 0).astype(int), LOGICAL_LEVELS)


def is_logical(value: object) -> bool:
    return isinstance(value, pd.Categorical) and list(value.categories) == LOGICAL_LEVELS


def as_factor(values: pd.Series | pd.Categorical | Array, keep_space: bool = False) -> pd.Categorical:
    """A factor with text levels: a Categorical's in its order, numbers by size, and text alphabetically.

    Space around a label is no part of it, unless `keep_space`.
    """
    series = pd.Series(values)
    declared = isinstance(series.dtype, pd.CategoricalDtype)
    try:
        codes, distinct = (series.cat.codes.to_numpy(), series.cat.categories) if declared else pd.factorize(series)
    except TypeError:
        raise DataError(f"Column '{series.name}' holds lists or other containers, not single values.") from None
    cells = distinct.tolist()
    labels = [label(cell) if keep_space else label(cell).strip() for cell in cells]
    order = list(range(len(labels)))
    if not declared:
        numeric = all(isinstance(cell, Real) for cell in cells)
        order.sort(key=(cells if numeric else [collation_key(text) for text in labels]).__getitem__)
    levels = [labels[i] for i in order if labels[i].strip()]
    return _relabelled(codes, labels, levels, declared and series.cat.ordered)


def _relabelled(codes: Array, labels: list[str], levels: Sequence[str], ordered: bool) -> pd.Categorical:
    """A factor with these levels, from codes into `labels`. A label that is no level becomes missing."""
    positions = {level: i for i, level in enumerate(dict.fromkeys(levels))}
    recoded = np.array([*(positions.get(text, -1) for text in labels), -1])[codes]
    return pd.Categorical.from_codes(recoded, pd.Index(list(positions), dtype=object), ordered, validate=False)


def with_levels(
    factor: pd.Categorical, levels: Sequence[str], ordered: bool, names: Sequence[str] | None = None
) -> pd.Categorical:
    """The factor with its levels in the given order, and called `names`."""
    return _relabelled(codes_in(factor, tuple(levels)), list(names or levels), names or levels, ordered)


def occurring(factor: pd.Categorical) -> tuple[str, ...]:
    """The levels that have a row."""
    counts = np.bincount(factor.codes.astype(int) + 1, minlength=len(factor.categories) + 1)
    return tuple(factor.categories.to_numpy()[counts[1:] > 0])


def codes_in(factor: pd.Categorical, levels: tuple[str, ...]) -> Array:
    """Each row's position in `levels`, or -1."""
    positions = {level: i for i, level in enumerate(levels)}
    return np.array([*(positions.get(level, -1) for level in factor.categories.tolist()), -1])[factor.codes]
