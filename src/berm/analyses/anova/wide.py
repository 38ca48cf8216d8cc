"""JASP's wide layout: a column of the outcome for each within cell."""

import math
import re
from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np
import pandas as pd

from berm.design.factors import label
from berm.errors import BermError, listed


def column_cells(columns: tuple[str, ...], within: Mapping[str, Any]) -> pd.DataFrame:
    """Each column's level of each factor. The last factor varies fastest."""
    levels = {str(name): _levels(given) for name, given in within.items()}
    sizes = [len(labels) for labels in levels.values()]
    if math.prod(sizes) != len(columns):
        raise BermError(
            f"dv= lists {len(columns)} columns, so within= must list distinct levels that make {len(columns)} cells, "
            'as in within={"side": ["left", "right"], "load": ["low", "high"]}. The last factor varies fastest.'
        )
    codes = dict(zip(levels, np.unravel_index(np.arange(len(columns)), sizes), strict=True))
    cells = pd.DataFrame({name: pd.Categorical.from_codes(codes[name], levels[name]) for name in levels}, list(columns))
    for name in levels:
        _check_order(cells[name], {level.casefold() for other in levels if other != name for level in levels[other]})
    return cells


def layout_note(cells: pd.DataFrame) -> str:
    columns = (f"{column} = ({', '.join(row)})" for column, row in cells.iterrows())
    return f"The columns were read as ({', '.join(cells.columns)}): {listed(columns, 12)}."


def lengthened(table: pd.DataFrame, cells: pd.DataFrame, dv: str, subject: str) -> pd.DataFrame:
    """The index keeps the rows' positions in the user's table."""
    if subject not in table:
        table[subject] = pd.Categorical.from_codes(table.index, (table.index + 1).astype(str))
    long = table.drop(columns=cells.index).loc[table.index.repeat(len(cells))]
    for name in cells:
        long[name] = cells[name].array[np.tile(np.arange(len(cells)), len(table))]
    long[dv] = table[cells.index].to_numpy().ravel()
    return long


def _levels(given: Any) -> list[str]:
    """None, unless they come in an order."""
    if isinstance(given, str | Set) or not isinstance(given, Iterable):
        return []
    return list(dict.fromkeys(map(label, given)))


def _check_order(factor: pd.Series, taken: set[str]) -> None:
    """Column names that each spell one of the factor's levels must agree with their positions."""
    own = {level.casefold(): level for level in factor.cat.categories if level.casefold() not in taken}
    spelled = [{own[word] for word in _words(column) if word in own} for column in factor.index]
    if any(len(levels) != 1 for levels in spelled) or len(set.union(*spelled)) < factor.nunique():
        return
    for (column, level), (named,) in zip(factor.items(), spelled, strict=True):
        if named != level:
            raise BermError(
                f"By its place in dv=, the column '{column}' would be {factor.name} = {level}, but its name says "
                f"{named}. Order dv= as within= orders the levels, with the last factor varying fastest."
            )


def _words(column: str) -> list[str]:
    return [column.casefold(), *re.findall(r"[^\W\d_]+|\d+", column.casefold())]
