"""Tables of results as CSV, JSON or an Excel workbook."""

import io
import json
import math
import os
import re
from numbers import Integral, Real
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
import pandas as pd

from berm.atomic import atomic_write
from berm.errors import BermError, choose

Cell: TypeAlias = str | bool | int | float | None

_FORMULA = re.compile(r"(?!-\d*\.?\d+\Z)\s*[=+\-@]")  # what a spreadsheet would evaluate; -1 comes out as it went in
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_576, 16_384, 32_767


def write_table(
    frame: pd.DataFrame, path_or_stream: str | os.PathLike[str] | IO[Any], format: str | None = None
) -> None:
    """Write a table as `csv`, `json` or `xlsx`; by default, as the path's suffix says.

    An index that holds labels becomes the first columns. JSON is a list of rows, with `null` for a missing value.
    An infinite number is the text `Inf` or `-Inf` in JSON and xlsx, which have no such number. In CSV, a label that a
    spreadsheet would evaluate gets a leading apostrophe.
    """
    if format is None and isinstance(path_or_stream, str | os.PathLike):
        format = Path(path_or_stream).suffix.lower().removeprefix(".")
    choose("table format", format, TABLE_FORMATS)
    content = TABLE_FORMATS[str(format)](_flat(frame))
    if isinstance(path_or_stream, str | os.PathLike):
        with atomic_write(path_or_stream) as file:
            file.write(content)
    elif not isinstance(path_or_stream, io.TextIOBase):
        path_or_stream.write(content)
    elif format == "xlsx":
        raise BermError("An xlsx workbook is not text: give it a file name.")
    else:
        path_or_stream.write(content.decode())


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    """The table with its row labels as columns, and one distinct text name a column."""
    if frame.index.name is not None or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(allow_duplicates=True)
    names: list[str] = []
    for label in frame.columns:
        name = base = ".".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)
        copies = 0
        while name in names:
            copies += 1
            name = f"{base}.{copies}"
        names.append(name)
    return frame.set_axis(names, axis=1)


def _cell(value: object) -> Cell:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        number = float(value)
        return number if math.isfinite(number) else "Inf" if number > 0 else "-Inf"
    return ", ".join(map(str, value)) if isinstance(value, tuple | list) else str(value)


def _rows(frame: pd.DataFrame) -> list[list[Cell]]:
    return [[_cell(value) for value in row] for row in frame.itertuples(index=False, name=None)]


def _inert(value: object) -> Cell:
    cell = _cell(value)
    return f"'{cell}" if isinstance(cell, str) and not isinstance(value, Real) and _FORMULA.match(cell) else cell


def _csv(frame: pd.DataFrame) -> bytes:
    labels = {
        name: np.array([_inert(value) for value in series], object)
        for name, series in frame.items()
        if not pd.api.types.is_numeric_dtype(series)
    }
    inert = pd.DataFrame({name: labels.get(name, series.array) for name, series in frame.items()})
    return inert.to_csv(index=False, header=[_inert(name) for name in frame.columns], lineterminator="\n").encode()


def _json(frame: pd.DataFrame) -> bytes:
    records = [dict(zip(frame.columns, row, strict=True)) for row in _rows(frame)]
    return (json.dumps(records, indent=2, ensure_ascii=False, allow_nan=False) + "\n").encode()


def _xlsx(frame: pd.DataFrame) -> bytes:
    import xlsxwriter

    if len(frame) >= _SHEET_ROWS or frame.shape[1] > _SHEET_COLUMNS:
        raise BermError(f"{len(frame):,} rows by {frame.shape[1]:,} columns do not fit an Excel sheet; use csv.")
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        for i, row in enumerate([list(frame.columns), *_rows(frame)]):
            for j, cell in enumerate(row):
                if isinstance(cell, str):  # write() would make formulas and links of some
                    sheet.write_string(i, j, cell[:_CELL_CHARACTERS])
                elif cell is not None:
                    sheet.write(i, j, cell)
        sheet.autofit()
    return content.getvalue()


TABLE_FORMATS = {"csv": _csv, "json": _json, "xlsx": _xlsx}
