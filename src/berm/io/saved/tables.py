"""What a file holds of the user's table. Files get posted, so it is only what the model reads or the user names."""

from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from berm.design.data import Data, column, load
from berm.design.origin import INDEX, Origin, stand_in_index
from berm.errors import DataError
from berm.io.data.labels import label
from berm.io.data.notes import UNSAVED, mark_as_partial, with_notes


def describe(
    frame: pd.DataFrame, origin: Origin, used: Collection[str], categories: Mapping[str, list[Any]] | None = None
) -> dict[str, Any]:
    """`categories` has, by column, those that are saved even if no row has them."""
    if origin.keep is True:
        return {"data": frame, "index": origin.index, "keep": True}
    table = with_notes(frame.loc[:, frame.columns.isin([*used, *origin.keep])].copy(), frame)
    # What a file left open about a column quotes its cells.
    notes = {key: {n: note for n, note in own.items() if n in table} for key, own in table.attrs.items()}
    table.attrs = {key: own for key, own in notes.items() if own}
    if table.shape != frame.shape or UNSAVED in frame.attrs:
        mark_as_partial(table)
    for name in table.columns:
        table[name] = _without_unused(table[name], (categories or {}).get(name, ()))
    return {"data": table, "index": _index(origin, table), "keep": list(origin.keep)}


def restore_origin(saved: Mapping[str, Any]) -> Origin:
    index = saved.get("index", saved["data"].index)  # format 1 has only the rows' positions
    keep = saved.get("keep", ())
    return Origin(stand_in_index(len(saved["data"])) if index is None else index, keep is True or tuple(keep))


def completed(
    own: pd.DataFrame, origin: Origin, data: Data | None, used: Collection[str]
) -> tuple[pd.DataFrame, Origin]:
    """The user's whole table in place of the saved one, `own`, once it is known to have the same rows."""
    if data is None:
        return own, origin
    frame = load(data, own)
    if len(frame) != len(own):
        raise DataError(
            f"data has {len(frame)} rows, but the fit was given {len(own)}. Give the table that was fitted."
        )
    for name in used:
        if _labels(column(frame, name)) != _labels(own[name]):
            raise DataError(f"'{name}' differs from the fitted column in its values or their order.")
        frame[name] = own[name]  # its type and categories are part of the model
    return frame, Origin(Origin.of(data, frame).index, origin.keep)


def hold_the_same(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    """Whether two descriptions have the same columns and the same index."""
    one, other = restore_origin(first), restore_origin(second)
    return (
        first.keys() == second.keys()
        and one.keep == other.keep
        and one.index.equals(other.index)
        and set(first["data"].columns) == set(second["data"].columns)
        and (one.keep == () or first["data"].equals(second["data"]))
    )


def cells(values: pd.Series | pd.Index) -> tuple[bytes, list[object]]:
    """A column's values, exactly but whatever their dtype."""
    codes, distinct = pd.factorize(values)
    return codes.astype("int64").tobytes(), [
        cell if isinstance(cell, int | float) else label(cell) for cell in distinct.tolist()
    ]


def _labels(values: pd.Series) -> tuple[bytes, list[str]]:
    """As `cells`, but the number 1 is the category "1"."""
    codes, distinct = cells(values)
    return codes, list(map(label, distinct))


def _without_unused(values: Any, spared: Collection[Any] = ()) -> Any:
    """Filtering a table leaves the names of those who were excluded among the categories."""
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return values
    every, occurring = values.dtype.categories, values.array.remove_unused_categories().categories
    return values.array.set_categories(every[every.isin(occurring) | every.isin(spared)])


def _index(origin: Origin, table: pd.DataFrame) -> pd.Index | None:
    """The index, if each of its levels is row numbers, a copy of a saved column, or asked for."""
    index, keep = origin.index, () if origin.keep is True else origin.keep
    if isinstance(index, pd.RangeIndex):
        return index
    levels = [index.get_level_values(i) for i in range(index.nlevels)]

    def may_be_saved(level: pd.Index) -> bool:
        if level.name is None:
            return pd.api.types.is_integer_dtype(level)
        return str(level.name) in keep or (level.name in table and cells(level) == cells(table[level.name]))

    if not ((INDEX in keep and INDEX not in table) or all(map(may_be_saved, levels))):
        return None
    levels = [pd.Index(_without_unused(level), name=level.name, tupleize_cols=False) for level in levels]
    return pd.MultiIndex.from_arrays(levels) if isinstance(index, pd.MultiIndex) else levels[0]
