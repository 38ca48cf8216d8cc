"""Data frames that R saved with `saveRDS` or `save`."""

import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from berm.errors import DataError, listed, suggest
from berm.io.data.labelled import Variable
from berm.io.data.notes import option

_UNITS = {"secs": "s", "mins": "min", "hours": "h", "days": "D", "weeks": "W"}  # of a difftime


def read_r(path: Path, wanted: str | int | None) -> dict[str, Variable]:
    import rdata

    with warnings.catch_warnings(action="ignore"):  # of each class that it has no constructor for
        try:
            saved = rdata.parser.parse_file(path)
            classes: dict[Any, Any] = {**rdata.conversion.DEFAULT_CLASS_MAP, **_CLASSES}
            converter = rdata.conversion.SimpleConverter(classes, default_encoding=saved.extra.encoding or "utf-8")
            frames = _frames(saved.object, path.stem, converter.convert)
            return converter.convert(frames[_chosen(path, wanted, list(frames))])
        except DataError:
            raise
        except Exception as error:  # rdata has no error type of its own
            raise DataError(f"Cannot read {path} as an R file: {error or type(error).__name__}.") from None


def _frames(top: Any, stem: str, convert: Callable[[Any], Any]) -> dict[str, Any]:
    """Unconverted, since a workspace's functions and models need not be readable."""
    objects = _entries(top, convert) if top.info.type.name == "LIST" else {stem: top}
    classes = {name: _entries(value.attributes, convert).get("class") for name, value in objects.items()}
    return {name: objects[name] for name, found in classes.items() if found and "data.frame" in list(convert(found))}


def _entries(pairs: Any, convert: Callable[[Any], Any]) -> dict[str, Any]:
    entries = {}
    while pairs is not None and pairs.info.type.name == "LIST":
        entries[str(convert(pairs.tag))], pairs = pairs.value
    return entries


def _chosen(path: Path, wanted: str | int | None, names: list[str]) -> str:
    if not names:
        raise DataError(f"{path} holds no data frame.")
    if wanted is None and len(names) > 1:
        raise DataError(
            f"{path} holds several data frames: {listed(map(repr, names))}. "
            f"Choose one, as in {option('sheet', names[0])}."
        )
    if wanted is not None and wanted not in names:
        raise DataError(f"{path} holds no data frame {wanted!r}. {suggest(str(wanted), names)}")
    return str(wanted or names[0])


def _frame(columns: Mapping[str, Any], attrs: Mapping[str, Any]) -> dict[str, Variable]:
    has_names = np.asarray(attrs["row.names"]).dtype.kind == "U"
    named = {"unnamed1": attrs["row.names"], **columns} if has_names else columns
    return {str(name): _variable(values) for name, values in named.items()}


def _variable(values: Any) -> Variable:
    if isinstance(values, Variable):
        return values
    if not isinstance(values, list | dict) and values.ndim > 1:  # scale() gives a matrix of one column
        values = np.asarray(values)[:, 0] if values.shape[1:] == (1,) else np.asarray(values).tolist()
    if np.ma.isMaskedArray(values):
        values = pd.array(values.tolist())
    elif isinstance(values, dict):
        values = list(values.values())
    series = pd.Series(values)
    # R's NA is a signalling NaN, which NumPy warns of in arithmetic.
    return Variable(series.where(series.notna()) if series.dtype == float else series)


def _labelled(values: Any, attrs: Mapping[str, Any]) -> Variable:
    """A variable that haven imported from SPSS or Stata."""
    series = _variable(values).values
    absent = series.isin(list(attrs.get("na_values", ())))
    if "na_range" in attrs:
        absent |= series.between(*attrs["na_range"])
    codes: Any = attrs.get("labels")
    names = codes.to_pandas() if hasattr(codes, "to_pandas") else {}  # rdata gives a named vector as a DataArray
    return Variable(series.mask(absent), {code: str(name) for name, code in names.items()})


def _numbers(values: Any) -> Any:
    return _variable(values).values.to_numpy(float, na_value=np.nan)


def _integer64(values: Any, _: object) -> Any:
    """bit64 keeps the bits of an integer in a double, and the smallest integer for NA."""
    integers = np.asarray(values).astype(float).view(np.int64)
    return pd.arrays.IntegerArray(integers, integers == np.iinfo(np.int64).min)


_CLASSES: dict[str, Callable[[Any, Any], Any]] = {
    "data.frame": _frame,
    "haven_labelled": _labelled,
    "integer64": _integer64,
    "Date": lambda values, _: pd.to_datetime(_numbers(values), unit="D"),
    "POSIXct": lambda values, _: pd.to_datetime(_numbers(values), unit="s", utc=True),
    "difftime": lambda values, attrs: pd.to_timedelta(_numbers(values), unit=_UNITS[attrs["units"][0]]),
}
