"""What a file left open about a column. It is kept in the frame's attrs, as JSON, and raised only on use."""

import pandas as pd

from berm.design.unsaved import UNSAVED
from berm.errors import DataError

MERGED = "berm.merged"  # column -> two cells that were read as one number
DOUBTS = "berm.doubts"  # column -> [the kind of values that it was left as, the message]


def option(name: str, value: str | int) -> str:
    """How to pass an option of `read_data`, in Python and on the command line."""
    written = [value] if name in ("na", "text", "labels", "codes") else value
    return f"read_data(path, {name}={written!r}) or --{name} {value!r}"


def with_doubts(frame: pd.DataFrame, source: pd.DataFrame) -> pd.DataFrame:
    """The frame with berm's attrs of the source and no others, which might not be JSON."""
    frame.attrs = {key: dict(source.attrs[key]) for key in (MERGED, DOUBTS, UNSAVED) if source.attrs.get(key)}
    return frame


def record_doubt(frame: pd.DataFrame, name: str, kind: str, message: str) -> None:
    frame.attrs.setdefault(DOUBTS, {})[name] = [kind, message]


def check_no_doubt(frame: pd.DataFrame, series: pd.Series) -> None:
    """Refuse an ambiguous column, unless the user has since converted it."""
    if doubt := frame.attrs.get(DOUBTS, {}).get(series.name):
        kind = "number" if pd.api.types.is_numeric_dtype(series) else "text"
        if kind == doubt[0] and not isinstance(series.dtype, pd.CategoricalDtype):
            raise DataError(doubt[1])


def check_known_order(series: pd.Series) -> None:
    """Refuse the codes of categories whose order a file has lost, unless the user has since converted them."""
    kind, message = series.attrs.get(DOUBTS, {}).get(series.name, (None, None))
    if kind == "codes" and pd.api.types.is_numeric_dtype(series):
        raise DataError(message)


def check_no_merged_labels(frame: pd.DataFrame, name: str) -> None:
    """Refuse to make categories of a file's numbers if reading them as numbers may have merged two."""
    if pair := frame.attrs.get(MERGED, {}).get(name):
        raise DataError(
            f"'{name}' has the cells {pair[0]} and {pair[1]}, which may be one category or two. Spell them alike, "
            f"or keep them apart with {option('text', name)}."
        )
