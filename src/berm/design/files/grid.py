"""A table's cells before they have types, and where its header is."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from berm.arrays import Array
from berm.design.files.doubts import option
from berm.errors import DataError

SAMPLE_ROWS = 100  # the rows that the separator and the header are judged from

_NUMERAL = re.compile(r"[-+]?\d*[.,]?\d+")


@dataclass(frozen=True)
class Cells:
    """One column."""

    text: Any  # an Arrow array of every cell as text
    stored: Array | None = None  # the numbers that a workbook stores as such, and NaN in the other rows
    dates: bool = False


@dataclass(frozen=True)
class Grid:
    source: str  # for messages
    header: list[str]
    columns: list[Cells]
    sep: str | None = None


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
    numerals = [_NUMERAL.fullmatch(cell.strip()) is not None for cell in header if cell.strip()]
    if position and any(numerals) and _names_some_columns(rows[position - 1][1], len(header)):
        return position - 1
    if all(numerals) or (position and any(numerals)):
        raise DataError(
            f"Cannot find the header of {source}: line {line}, the first full one, holds numbers. Give every column "
            f"a name; or, if that line is the header, use {option('skip', line - 1)}."
        )
    return position


def _names_some_columns(row: Sequence[str], width: int) -> bool:
    """Whether a thinly filled row just above the numbers is a header, with the other columns left unnamed."""
    names = [cell.strip() for cell in row if cell.strip()]
    return len(row) == width and len(names) > 1 and not any(map(_NUMERAL.fullmatch, names))
