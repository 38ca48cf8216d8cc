"""How a fit's rows map to the user's table. Within berm, rows are numbered from 0; tables for users get the index."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from berm.arrays import Array
from berm.design.data import Data, column
from berm.errors import BermError, DataError, listed, warn

Keep: TypeAlias = str | Collection[str] | bool | None
INDEX = "index"  # in `keep`, the whole index; pandas's reset_index() calls it so
_NOT_SAVED = "index not saved"


@dataclass(frozen=True, eq=False)
class Origin:
    index: pd.Index  # the user's label for each row of the table
    keep: tuple[str, ...] | Literal[True] = ()  # what a saved file holds besides the model's columns; True for all

    @classmethod
    def of(cls, data: Data, frame: pd.DataFrame) -> "Origin":
        """Of `data`, which `frame` holds as loaded."""
        if isinstance(data, dict) and (series := {k: v for k, v in data.items() if isinstance(v, pd.Series | dict)}):
            data = pd.DataFrame(series)
        return cls(data.index.copy(deep=True) if isinstance(data, pd.DataFrame) else frame.index)

    def keeping(self, keep: Keep, frame: pd.DataFrame) -> "Origin":
        """With a user's `keep`, where None leaves the earlier choice."""
        if keep is None:
            return self
        if isinstance(keep, bool):
            return replace(self, keep=keep or ())
        if not isinstance(keep, Collection):
            raise BermError(f"keep must be a column's name, a list of them, or True for all, not {keep!r}.")
        names = (keep,) if isinstance(keep, str) else tuple(map(str, keep))
        for name in names:
            if name not in self.index_names:
                column(frame, name)
        return replace(self, keep=names)

    @property
    def index_names(self) -> list[str]:
        return [INDEX, *(str(name) for name in self.index.names if name is not None)]

    def labels(self, rows: Array) -> pd.Index:
        """The index of a table with these rows."""
        if self.index.name == _NOT_SAVED:
            warn(
                "The saved fit does not hold the data's index, so rows are labelled by their number. "
                f'For the index, use berm.load(path, data=...), or save with keep="{INDEX}".'
            )
        return self.index.take(rows)

    def in_rows(self, argument: str, values: pd.Series, rows: Array) -> pd.Series:
        """The values for these rows, matched by index as pandas matches a new column."""
        wanted = self.index.take(rows)
        if values.index.equals(self.index):
            return values.iloc[rows]
        if values.index.equals(wanted):
            return values
        advice = f"To go by position, give {argument}.to_numpy()."
        if not values.index.is_unique:
            raise DataError(f"{argument} is matched to the data by its index, which repeats labels. {advice}")
        if (absent := (positions := values.index.get_indexer(wanted)) < 0).any():
            raise DataError(
                f"{argument} is matched to the data by its index, which lacks {listed(wanted[absent], 8)}. {advice}"
            )
        return values.iloc[positions]


def stand_in_index(count: int) -> pd.Index:
    """For an index that a file left out. It is text, since pandas would match numbers to the wrong rows."""
    return pd.Index([f"row {number}" for number in np.arange(1, count + 1)], name=_NOT_SAVED)
