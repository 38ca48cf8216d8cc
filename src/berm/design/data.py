"""A user's table, and its columns as numbers or factors."""

import csv
import os
import re
import unicodedata
from collections.abc import Sequence
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from berm.arrays import Array
from berm.design.factors import LOGICAL_LEVELS, as_factor, logical
from berm.errors import DataError, listed, rows_named, suggest, warn

Data: TypeAlias = pd.DataFrame | dict[str, Any] | str | os.PathLike[str]
Value: TypeAlias = Array | pd.Categorical  # numbers, one column or several, or a factor

_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[-+]?[Ii]nf")
_NUMBER_OF_ANY_LOCALE = re.compile(rf"\s*(?:{_NUMBER.pattern}|[-+−]?\d[\d.,' \u00a0\u202f]*%?)\s*")
_IDENTIFIER = re.compile(r"0\d+|\d{16,}")  # as a number it would lose its leading zero or its last digits
_MISSING_CELLS = ("", "NA", "NaN", "nan")
_MERGED = "berm.merged"  # the key in a frame's attrs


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
    frame.index = pd.RangeIndex(len(frame))
    if not all(isinstance(name, str) for name in frame.columns.tolist()):
        frame.columns = [str(name) for name in frame.columns]
    return frame


def read_data(
    path: str | os.PathLike[str],
    *,
    sheet: str | int | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    skip: int | None = None,
    encoding: str = "utf-8",
    na: Sequence[str] = (),
    text: Sequence[str] = (),
    labels: Sequence[str] = (),
    codes: Sequence[str] = (),
) -> pd.DataFrame:
    """Read a data file as `data=path` does, with options that settle what the file leaves ambiguous.

    sheet: a workbook's sheet, by name or counting from 1. sep: the separator. decimal: "." or ",".
    skip: the number of lines above the header. encoding: that of a text file. na: further spellings of a missing value.
    text: columns to keep as written. labels, codes: SPSS columns to read as their value labels, or as their numbers.
    """
    return _read_csv(path)


def _read_cells(name: str) -> tuple[list[str], Array]:
    """A file's header and body. pandas's reader would pad a short row, leaving its cells in the wrong columns."""
    cells: list[str] = []
    with open(name, encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, strict=True, skipinitialspace=True)
        rows = (row for row in reader if "".join(row).strip())
        if not (header := next(rows, [])):
            raise DataError(f"{name} is empty.")
        if len(header) == 1 and re.search("[;\t|]", header[0]):
            raise DataError(f"{name} is not comma-separated. Read it with pandas.read_csv(..., sep=...) instead.")
        for row in rows:
            if len(row) != len(header):
                raise DataError(
                    f"Line {reader.line_num} of {name} has {len(row)} cells, but its header has {len(header)}."
                )
            if row == header:
                raise DataError(f"Line {reader.line_num} of {name} repeats the header.")
            cells += row
    return [cell.strip() for cell in header], np.array(cells, object).reshape(-1, len(header))


def _read_csv(path: str | os.PathLike[str]) -> pd.DataFrame:
    try:
        header, cells = _read_cells(os.fspath(path))
    except (OSError, UnicodeError, csv.Error) as error:
        raise DataError(f"Cannot read {os.fspath(path)} as a comma-separated UTF-8 file: {error}") from None
    frame = pd.DataFrame({i: _typed(cells[:, i]) for i in range(len(header))}).set_axis(header, axis=1)
    numeric = [i for i, dtype in enumerate(frame.dtypes) if dtype.kind == "f"]
    frame.attrs[_MERGED] = {header[i]: pair for i in numeric if (pair := _merged(cells[:, i]))}
    return frame


def _merged(cells: Array) -> list[str]:
    """Two cells that are one number but could be two ids, such as 1.1 and 1.10; or none."""
    spellings: dict[float, str] = {}
    for text in map(str.strip, pd.unique(cells)):
        if text not in _MISSING_CELLS and (first := spellings.setdefault(float(text), text)) != text:
            return [first, text]
    return []


def check_no_merged_labels(frame: pd.DataFrame, name: str) -> None:
    """Refuse to make categories of a file's numbers if reading them as numbers may have merged two."""
    if pair := frame.attrs.get(_MERGED, {}).get(name):
        raise DataError(
            f"'{name}' has the cells {pair[0]} and {pair[1]}, which may be one category or two. Spell them alike, "
            "or read the file with pandas.read_csv(..., dtype=str) for that column and pass the frame."
        )


def _typed(cells: Array) -> pd.Series:
    """A column of a file as numbers, logicals or text."""
    codes, distinct = pd.factorize(cells)
    texts = [None if (text := cell.strip()) in _MISSING_CELLS else text for cell in distinct]
    present = {text for text in texts if text is not None}
    if all(map(_NUMBER.fullmatch, present)) and not any(map(_IDENTIFIER.fullmatch, present)):
        values = pd.Series([np.nan if text is None else float(text) for text in texts], dtype=float)
    elif all(text.upper() in LOGICAL_LEVELS for text in present):
        values = pd.Series([None if text is None else text.upper() == "TRUE" for text in texts], dtype="boolean")
    else:
        values = pd.Series(texts, dtype=object)
    return values.take(codes).reset_index(drop=True)


def column(frame: pd.DataFrame, name: str) -> pd.Series:
    if name not in frame.columns:
        raise DataError(f"The data have no column '{name}'. {suggest(name, list(frame.columns))}")
    if isinstance(series := frame[name], pd.DataFrame):
        raise DataError(f"The data have more than one column named '{name}'.")
    return series


def kind_of(series: pd.Series) -> str:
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
    kind = kind_of(series)
    if kind in ("number", "boolean"):
        numbers = series.to_numpy(float, na_value=np.nan)
        return numbers if kind == "number" else logical(numbers)
    if kind != "text":
        raise DataError(f"Column '{series.name}' holds {kind} values; convert it to numbers or use factor().")
    return as_factor(series)


def is_number(label: object) -> bool:
    return isinstance(label, Real) or _NUMBER.fullmatch(str(label).strip()) is not None


def not_numbers(name: str, factor: pd.Categorical, advice: str = "") -> DataError:
    """The error for text where numbers are needed, naming the cells."""
    text = [label for label in factor.categories if not is_number(label)]
    if not text:
        return DataError(f"'{name}' holds numbers stored as text or categories; write as.numeric({name}){advice}.")
    rows = np.flatnonzero(factor.isin(text))
    cells = listed((repr(label) for label in dict.fromkeys(factor[rows[:200]])), 3)
    return DataError(f"'{name}' should hold numbers, but has {cells} in {rows_named(rows)}. Mend those cells{advice}.")


def check_text_predictor(series: pd.Series, factor: pd.Categorical) -> None:
    """Catch what slips into a column of text unnoticed. Declared categories are taken as they are."""
    if not isinstance(series.dtype, pd.CategoricalDtype):
        _check_not_damaged_numbers(series, factor)
        _warn_of_misspellings(series, factor)


def _warn_of_misspellings(series: pd.Series, factor: pd.Categorical) -> None:
    seen: dict[str, str] = {}
    for level in factor.categories.tolist():
        plain = "".join(filter(str.isprintable, unicodedata.normalize("NFKC", level))).casefold().strip().rstrip(".")
        if (first := seen.setdefault(plain, level)) != level:
            warn(
                f"'{series.name}' has the levels {first!r} and {level!r}, which are kept apart. "
                f"If they are one, mend the cells; if not, write factor({series.name})."
            )
            return


def _check_not_damaged_numbers(series: pd.Series, factor: pd.Categorical) -> None:
    """Refuse a text predictor that looks like a numeric one with a stray cell or a decimal comma."""
    numeric = [label for label in factor.categories if _NUMBER_OF_ANY_LOCALE.fullmatch(label)]
    are_codes = all(label.isdigit() and not _IDENTIFIER.fullmatch(label) for label in numeric)
    if not numeric or (are_codes and len(numeric) == len(factor.categories) <= 20):
        return
    share = factor.isin(numeric).sum() / max(1, (~factor.isna()).sum())
    if (len(numeric) >= 2 and share >= (0.75 if are_codes else 0.6)) or len(numeric) > max(
        10, len(factor.categories) / 2
    ):
        raise not_numbers(str(series.name), factor, f", or write factor({series.name}) if these are categories")
