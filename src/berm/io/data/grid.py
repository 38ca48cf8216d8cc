"""A table's cells before they have types, and where its header is."""

import datetime
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from berm.arrays import Array
from berm.errors import DataError
from berm.io.data.labels import label
from berm.io.data.notes import option

SAMPLE_ROWS = 100  # the rows that the separator and the header are judged from

_NUMERAL = re.compile(r"[-+]?\d*[.,]?\d+")
_QUALTRICS_TEXTS = {"StartDate": "Start Date", "ResponseId": "Response ID", "V1": "ResponseID"}


@dataclass(frozen=True)
class Cells:
    """One column."""

    text: Any  # an Arrow array of every cell as text
    stored: Array | None = None  # the numbers that a workbook or JSON stores as such, and NaN in the other rows


@dataclass(frozen=True)
class Grid:
    source: str  # for messages
    header: list[str]
    columns: list[Cells]
    lines: Array  # where each row starts in the file
    sep: str | None = None


def is_stored_number(cell: object) -> bool:
    return type(cell) in (int, float)


def text_of(cell: Any) -> str:
    """A typed cell as a text file would have it."""
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(abs(cell.total_seconds()), 60)
        return f"{'-' * (cell.days < 0)}{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return label(getattr(cell, "value", cell))  # a workbook's error has its text as its value


def cells_of(column: Sequence[Any]) -> Cells:
    stored = np.array([cell if is_stored_number(cell) and not _is_long_id(cell) else np.nan for cell in column], float)
    return Cells(pa.array([text_of(cell) for cell in column], pa.large_string()), stored)


def _is_long_id(number: float) -> bool:
    return isinstance(number, int) and abs(number) > 2**53  # beyond which floats skip integers


def without_survey_header(grid: Grid) -> Grid:
    """Below the names, Qualtrics writes each question's text and, except in a workbook, each column's import id."""
    top = {name: cells.text[:3].to_pylist() for name, cells in zip(grid.header, grid.columns, strict=True)}
    rows = [row for cells in top.values() for row, cell in enumerate(cells[:2], 1) if cell.startswith('{"ImportId"')]
    for name, cells in top.items():
        if cells and _QUALTRICS_TEXTS.get(name) == cells[0]:
            rows.append(1)
        if name == "ResponseId" and [cell.startswith("R_") for cell in cells[:2]] == [False, True]:  # in any language
            rows.append(1)
    if not (n := max(rows, default=0)):
        return grid
    columns = [Cells(cells.text[n:], None if cells.stored is None else cells.stored[n:]) for cells in grid.columns]
    return replace(grid, columns=columns, lines=grid.lines[n:])


def column_names(header: Sequence[str]) -> list[str]:
    return [unicodedata.normalize("NFC", cell.strip()) for cell in header]


def find_header(source: str, rows: Sequence[tuple[int, Sequence[str]]]) -> int:
    """The header's position among the first rows that are not blank, each given with its line number.

    Titles and export details fill few cells. The first cell does not count: a title is there, and R and pandas leave
    it empty above row names.
    """
    filled = [
        0 if row[0].startswith("# ") and len(row) != len(rows[-1][1]) else sum(bool(cell.strip()) for cell in row[1:])
        for _, row in rows
    ]
    usual = sorted(filled)[len(filled) // 2]
    position = next((i for i, count in enumerate(filled) if count > usual / 2), 0) if usual else 0
    line, header = rows[position]
    numerals = [_is_numeral(cell) for cell in header if cell.strip()]
    body = [row for _, row in rows[position + 1 :] if len(row) == len(header) and row != header]
    columns = [(cell, below) for cell, *below in zip(header, *body, strict=True) if cell.strip()]
    recurs = any(cell in below for cell, below in columns)
    heads_numbers = any(cell != "NA" and 2 * sum(map(_is_numeral, below)) > len(below) for cell, below in columns)
    is_data = any(numerals) or (recurs and not heads_numbers)
    thin = position > 0 and _names_some_columns(rows[position - 1][1], len(header))
    if thin and is_data:
        return position - 1
    if all(numerals) or (position and is_data):
        raise DataError(
            f"Cannot find the header of {source}: line {line}, the first full one, holds "
            f"{'numbers' if any(numerals) else 'values of the rows below'}. Give every column a name; or, if that line "
            f"is the header, use {option('skip', line - 1)}."
        )
    if thin and not heads_numbers and (above := rows[position - 1][0]) == line - 1:
        raise DataError(
            f"The header of {source} may be line {above} or line {line}. For the first, use "
            f"{option('skip', above - 1)}; for the second, {option('skip', above)}."
        )
    return position


def _is_numeral(cell: str) -> bool:
    return _NUMERAL.fullmatch(cell.strip()) is not None


def _names_some_columns(row: Sequence[str], width: int) -> bool:
    """Whether a thinly filled row could be a header, with the other columns left unnamed."""
    names = [cell for cell in row if cell.strip()]
    return len(row) == width and len(names) > 1 and not any(map(_is_numeral, names))
