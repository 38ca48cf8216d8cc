"""A user's table, and its columns as numbers or factors."""

import os
import re
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from berm.arrays import Array
from berm.design.factors import as_factor, logical
from berm.errors import DataError, listed, rows_named, suggest

Data = pd.DataFrame | dict[str, Any] | str | os.PathLike[str]
Value = Array | pd.Categorical  # numbers, one column or several, or a factor

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[-+]?[Ii]nf"
_NUMBER_OF_ANY_LOCALE = re.compile(rf"\s*(?:{_NUMBER}|[-+−]?\d[\d.,' \u00a0\u202f]*%?)\s*")
_IDENTIFIER = r"0\d+|\d{16,}"  # as a number it would lose its leading zero or its last digits


def load(data: Data) -> pd.DataFrame:
    """A copy of the data with text column names and the rows numbered from 0."""
    if isinstance(data, str | os.PathLike):
        frame = _read_csv(data)
    elif isinstance(data, pd.DataFrame | dict):
        try:
            frame = pd.DataFrame(data).copy()
        except ValueError as error:
            raise DataError(f"The columns do not form a table: {error}") from None
    else:
        raise DataError(f"Data must be a pandas DataFrame, a dict of columns or a CSV path, not {type(data).__name__}.")
    if len(frame) == 0:
        raise DataError("The data have no rows.")
    return frame.set_axis([str(name) for name in frame.columns], axis=1).reset_index(drop=True)


def _read_csv(path: str | os.PathLike[str]) -> pd.DataFrame:
    try:
        with open(path, encoding="utf-8-sig", newline="") as file:
            cells = pd.read_csv(file, dtype=str, header=None, keep_default_na=False)
    except (OSError, ValueError) as error:
        raise DataError(f"Cannot read {os.fspath(path)} as a comma-separated UTF-8 file: {error}") from None
    cells = cells.apply(lambda column: column.str.strip())
    body = cells.iloc[1:].mask(lambda table: table.isin(["", "NA", "NaN", "nan"]))
    return pd.concat([_typed(body[key]) for key in body], axis=1).set_axis(cells.iloc[0], axis=1)


def _typed(cells: pd.Series) -> pd.Series:
    distinct = pd.Series(cells.dropna().unique(), dtype=str)
    if distinct.str.fullmatch(_NUMBER).all() and not distinct.str.fullmatch(_IDENTIFIER).any():
        return cells.astype(float)
    if distinct.isin(["TRUE", "FALSE", "True", "False"]).all():
        return cells.str.upper().map({"TRUE": True, "FALSE": False}).astype("boolean")
    return cells


def column(frame: pd.DataFrame, name: str) -> pd.Series:
    if name not in frame.columns:
        raise DataError(f"The data have no column '{name}'. {suggest(name, list(frame.columns))}")
    if isinstance(frame[name], pd.DataFrame):
        raise DataError(f"The data have more than one column named '{name}'.")
    return frame[name]


def missing(frame: pd.DataFrame, names: list[str]) -> Array:
    """Which rows lack a value in one of the named columns. Blank text counts as missing."""
    absent = np.zeros(len(frame), bool)
    for series in (column(frame, name) for name in names):
        absent |= series.isna().to_numpy() if _kind(series) != "text" else as_factor(series).isna()
    return absent


def _kind(series: pd.Series) -> str:
    if isinstance(series.dtype, pd.CategoricalDtype):
        return "text"
    inferred = pd.api.types.infer_dtype(series)
    if inferred in ("integer", "floating", "mixed-integer-float", "decimal", "empty"):
        return "number"
    if inferred in ("string", "mixed", "mixed-integer"):
        return "text"
    return inferred


def read_value(series: pd.Series) -> Value:
    """A column as R's model frame would hold it."""
    kind = _kind(series)
    if kind in ("number", "boolean"):
        numbers = series.to_numpy(float, na_value=np.nan)
        return numbers if kind == "number" else logical(numbers)
    if kind != "text":
        raise DataError(f"Column '{series.name}' holds {kind} values; convert it to numbers or use factor().")
    return as_factor(series)


def is_number(label: object) -> bool:
    return isinstance(label, Real) or re.fullmatch(_NUMBER, str(label).strip()) is not None


def not_numbers(name: str, factor: pd.Categorical, advice: str = "") -> DataError:
    """The error for text where numbers are needed, naming the cells."""
    text = [label for label in factor.categories if not is_number(label)]
    if not text:
        return DataError(f"'{name}' holds numbers stored as text or categories; write as.numeric({name}){advice}.")
    rows = np.flatnonzero(factor.isin(text))
    cells = listed((repr(label) for label in dict.fromkeys(factor[rows[:200]])), 3)
    return DataError(f"'{name}' should hold numbers, but has {cells} in {rows_named(rows)}. Mend those cells{advice}.")


def check_not_damaged_numbers(series: pd.Series, factor: pd.Categorical) -> None:
    """Refuse a text predictor that looks like a numeric one with a stray cell or a decimal comma."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        return
    numeric = [label for label in factor.categories if _NUMBER_OF_ANY_LOCALE.fullmatch(label)]
    if len(numeric) == len(factor.categories) <= 20 and all(label.isdigit() for label in numeric):
        return
    share = factor.isin(numeric).sum() / max(1, (~factor.isna()).sum())
    if (len(numeric) >= 2 and share >= 0.75) or len(numeric) > max(10, len(factor.categories) / 2):
        raise not_numbers(str(series.name), factor, f", or write factor({series.name}) if these are categories")
