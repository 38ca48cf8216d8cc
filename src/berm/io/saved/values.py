"""Python values, arrays and pandas tables as JSON. All but JSON's own values become `{"$": tag, ...}`.

Saved files hold these tags, so add new ones but never change one. Decoding builds only the types named here.
"""

import datetime as dt
import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd

from berm.arrays import Array

_AS_TEXT: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "float": (float, repr, float),  # those that JSON lacks
    "complex": (complex, repr, complex),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (Decimal, str, Decimal),
    "fraction": (Fraction, str, Fraction),
    "uuid": (UUID, str, UUID),
    "datetime": (dt.datetime, dt.datetime.isoformat, dt.datetime.fromisoformat),
    "date": (dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "time": (dt.time, dt.time.isoformat, dt.time.fromisoformat),
}
_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_MISSING = {"NA": pd.NA, "NaT": pd.NaT}
_MASKED = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)


class Encoder:
    """`put` stores an array of real numbers, and returns the JSON by which to find it again."""

    def __init__(self, put: Callable[[Array], dict[str, Any]]) -> None:
        self.put = put
        self.kept_as_text: set[str] = set()  # the names of types that have no tag

    def __call__(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            return self._tagged("scalar", of=np.asarray(value))
        if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
            return value
        if isinstance(value, list):
            return [self(item) for item in value]
        if isinstance(value, Mapping):
            if all(isinstance(key, str) and key != "$" for key in value):
                return {key: self(item) for key, item in value.items()}
            return self._tagged("dict", items=[list(pair) for pair in value.items()])
        if isinstance(value, np.ndarray):
            return self._array(value)
        return self._pandas(value) or self._other(value)

    def _tagged(self, tag: str, **fields: Any) -> dict[str, Any]:
        return {"$": tag} | {name: self(field) for name, field in fields.items()}

    def _array(self, array: Array) -> dict[str, Any]:
        array, kind = np.asarray(array), array.dtype.kind
        if kind in "biuf" and array.itemsize <= 8:
            return {"$": "array", **self.put(array)}
        if kind in "mM":
            return self._tagged("times", dtype=array.dtype.name, ticks=array.astype(np.int64))
        items = array.astype(float) if kind == "f" else array
        dtype = "object" if kind in "VT" else array.dtype.str
        return self._tagged("objects", dtype=dtype, shape=list(array.shape), items=items.ravel().tolist())

    def _pandas(self, value: Any) -> dict[str, Any] | None:
        if isinstance(value, pd.DataFrame):
            cells = [_cells(column) for _, column in value.items()]
            return self._tagged("frame", columns=value.columns, index=value.index, cells=cells, attrs=value.attrs)
        if isinstance(value, pd.Series):
            return self._tagged("series", name=value.name, index=value.index, cells=_cells(value))
        if isinstance(value, pd.RangeIndex):
            return self._tagged("range", name=value.name, start=value.start, stop=value.stop, step=value.step)
        if isinstance(value, pd.MultiIndex):
            return self._tagged("multiindex", levels=[value.get_level_values(i) for i in range(value.nlevels)])
        if isinstance(value, pd.Index):
            return self._tagged("index", name=value.name, cells=_cells(value))
        if isinstance(value, pd.Categorical):
            return self._tagged("categorical", categories=value.categories, ordered=value.ordered, codes=value.codes)
        if isinstance(value, pd.Timestamp | pd.Timedelta | pd.Period | pd.Interval):
            return self._tagged("scalar", of=_cells(pd.Series([value])))
        return self._extension(value) if isinstance(value, pd.api.extensions.ExtensionArray) else None

    def _extension(self, cells: Any) -> dict[str, Any]:
        dtype = cells.dtype
        if isinstance(cells, _MASKED):
            return self._tagged("masked", values=cells.to_numpy(dtype.numpy_dtype, na_value=0), missing=cells.isna())
        if isinstance(dtype, pd.StringDtype):
            items = cells.to_numpy(object, na_value=None).tolist()
            return self._tagged("strings", storage=dtype.storage, na=dtype.na_value, items=items)
        if isinstance(dtype, pd.SparseDtype):
            return self._tagged("sparse", values=np.asarray(cells, dtype.subtype), fill=dtype.fill_value)
        if isinstance(dtype, pd.ArrowDtype | pd.DatetimeTZDtype | pd.PeriodDtype | pd.IntervalDtype):
            return self._tagged("arrow", stream=_to_arrow(cells), native=isinstance(dtype, pd.ArrowDtype))
        return self._array(np.asarray(cells, object))

    def _other(self, value: Any) -> Any:
        if value is pd.NA or value is pd.NaT:
            return {"$": "NA" if value is pd.NA else "NaT"}
        if isinstance(value, dt.timedelta):
            return self._tagged("timedelta", parts=[value.days, value.seconds, value.microseconds])
        for tag, collection in _COLLECTIONS.items():
            if isinstance(value, collection):
                return self._tagged(tag, items=list(value))
        for tag, (kind, write, _) in _AS_TEXT.items():
            if isinstance(value, kind):
                return {"$": tag, "text": write(value)}
        if isinstance(value, range) or hasattr(value, "__array__"):
            return self._array(np.asarray(value))
        self.kept_as_text.add(type(value).__name__)
        return str(value)


def decode(fields: dict[str, Any], get: Callable[[dict[str, Any]], Array]) -> Any:
    """The value of a JSON object whose own fields are decoded already: an `object_hook` for `json.loads`."""
    if (tag := fields.get("$")) is None:
        return fields
    if tag == "array":
        return get(fields)
    if tag in _MISSING:
        return _MISSING[tag]
    if tag in _COLLECTIONS:
        return _COLLECTIONS[tag](fields["items"])
    if tag in _AS_TEXT:
        return _AS_TEXT[tag][2](fields["text"])
    return _BUILDERS[tag](**{name: field for name, field in fields.items() if name != "$"})


def _cells(values: Any) -> Any:
    return values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array


def _to_arrow(cells: Any) -> Array:
    import pyarrow as pa

    table, sink = pa.table({"cells": pa.array(cells)}), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return np.frombuffer(sink.getvalue(), np.uint8)


def _from_arrow(stream: Array, native: bool) -> Any:
    import pyarrow as pa

    pa.array(pd.arrays.IntervalArray.from_breaks([0, 1]))  # makes pandas register its periods and intervals with Arrow
    table = pa.ipc.open_stream(stream.tobytes()).read_all()
    return table.to_pandas(types_mapper=pd.ArrowDtype if native else None)["cells"].array


def _frame(columns: pd.Index, index: pd.Index, cells: list[Any], attrs: dict[Any, Any]) -> pd.DataFrame:
    series = {i: pd.Series(column, dtype=column.dtype) for i, column in enumerate(cells)}
    frame = pd.DataFrame(series, pd.RangeIndex(len(index)))
    frame.columns, frame.index, frame.attrs = columns, index, attrs
    return frame


def _objects(dtype: str, shape: list[int], items: list[Any]) -> Array:
    return np.fromiter(items, object, len(items)).astype(dtype).reshape(shape)


def _masked(values: Array, missing: Array) -> Any:
    return _MASKED[{"f": 1, "b": 2}.get(values.dtype.kind, 0)](values, missing)


def _strings(storage: Any, na: Any, items: list[str | None]) -> Any:
    try:
        return pd.array(items, pd.StringDtype(storage) if na is pd.NA else pd.StringDtype(storage, na))
    except TypeError:  # pandas 2.2 has no strings whose missing value is NaN
        return np.array([na if item is None else item for item in items], object)


_BUILDERS: dict[str, Callable[..., Any]] = {
    "dict": lambda items: dict(items),
    "scalar": lambda of: of[()] if of.ndim == 0 else pd.Series(of).iloc[0],
    "timedelta": lambda parts: dt.timedelta(*parts),
    "times": lambda dtype, ticks: ticks.astype(dtype),
    "objects": _objects,
    "masked": _masked,
    "strings": _strings,
    "sparse": lambda values, fill: pd.arrays.SparseArray(values, fill_value=fill),
    "arrow": _from_arrow,
    "categorical": lambda categories, ordered, codes: pd.Categorical.from_codes(codes, categories, ordered),
    "range": lambda name, start, stop, step: pd.RangeIndex(start, stop, step, name=name),
    "index": lambda name, cells: pd.Index(cells, dtype=cells.dtype, name=name, tupleize_cols=False),
    "multiindex": lambda levels: pd.MultiIndex.from_arrays(levels),
    "series": lambda name, index, cells: pd.Series(cells, index, dtype=cells.dtype, name=name),
    "frame": _frame,
}
