"""Factors: labels as text, in R's order."""

import unicodedata
from numbers import Integral, Real

import numpy as np
import pandas as pd

from berm.arrays import Array
from berm.errors import DataError

LOGICAL_LEVELS = ["FALSE", "TRUE"]
_SIGNS = "\t\n\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"  # in the Unicode Collation Algorithm's order
_FIRST = {ord(sign): rank + 1 for rank, sign in enumerate(_SIGNS)} | {ord("ø"): ord("o"), ord("ł"): ord("l")}


def collation_key(text: str) -> tuple[str, str, str]:
    """Sorts as R does in an English locale: by letter, then by accent, then lower case first."""
    decomposed = unicodedata.normalize("NFD", text).casefold()
    letters = decomposed if text.isascii() else "".join(c for c in decomposed if not unicodedata.combining(c))
    return letters.translate(_FIRST), decomposed, text.swapcase()


def label(value: object) -> str:
    """A cell as a level's name. 7 and 7.0 are one level, since pandas turns one into the other unasked."""
    if isinstance(value, bool | np.bool_):
        return LOGICAL_LEVELS[int(value)]
    if isinstance(value, Integral) or (isinstance(value, Real) and float(value).is_integer()):
        return str(int(float(value))) if not isinstance(value, Integral) else str(value)
    return unicodedata.normalize("NFC", str(value))


def logical(values: Array) -> pd.Categorical:
    return pd.Categorical.from_codes(np.where(np.isnan(values), -1, values != 0).astype(int), LOGICAL_LEVELS)


def is_logical(value: object) -> bool:
    return isinstance(value, pd.Categorical) and list(value.categories) == LOGICAL_LEVELS


def as_factor(values: pd.Series | pd.Categorical | Array) -> pd.Categorical:
    """A factor with text levels: a Categorical's in its order, numbers by size, and text alphabetically."""
    series = pd.Series(values)
    declared = isinstance(series.dtype, pd.CategoricalDtype)
    try:
        codes, distinct = (series.cat.codes.to_numpy(), series.cat.categories) if declared else pd.factorize(series)
    except TypeError:
        raise DataError(f"Column '{series.name}' holds lists or other containers, not single values.") from None
    cells = distinct.tolist()
    labels = [label(cell) for cell in cells]
    order = list(range(len(labels)))
    if not declared:
        numeric = all(isinstance(cell, Real) for cell in cells)
        order.sort(key=(cells if numeric else [collation_key(text) for text in labels]).__getitem__)
    levels = pd.Index(list(dict.fromkeys(labels[i] for i in order if labels[i].strip())), dtype=object)
    recoded = np.append(levels.get_indexer(pd.Index(labels, dtype=object)), -1)[codes]
    return pd.Categorical.from_codes(recoded, levels, ordered=declared and series.cat.ordered)


def codes_in(factor: pd.Categorical, levels: tuple[str, ...]) -> Array:
    """Each row's position in `levels`, or -1."""
    return np.append(pd.Index(levels, dtype=object).get_indexer(factor.categories), -1)[factor.codes]
