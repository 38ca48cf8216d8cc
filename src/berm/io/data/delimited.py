"""CSV, TSV and their kin."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from berm.errors import BermError, DataError
from berm.io.data.grid import SAMPLE_ROWS, Cells, Grid, column_names, find_header

_SEPARATORS = ["\t", ";", "|", ",", " "]
_SNIFFED = 50_000  # characters; the sniffer parses them once for each dialect that it weighs
_BATCH = 100_000  # cells held as Python strings at a time
_QUOTED = re.compile(r'"[^"]*"')
_DATE_THEN_TIME = re.compile(r"\d{4}-\d\d-\d\d \d\d:")

Row: TypeAlias = tuple[int, list[str]]  # the line that it starts on, and its cells


def read_delimited(source: str, content: str, sep: str | None, skip: int | None) -> Grid:
    sep = "\t" if sep in ("\\t", "tab") else sep
    if sep is not None and (not isinstance(sep, str) or len(sep) != 1 or sep in '"\r\n'):
        raise BermError(f"sep must be one character, such as ';', not {sep!r}.")
    lines = io.StringIO(content, newline=None).readlines()
    start = min(skip or 0, len(lines))
    dialect = _dialect([line for line in lines[start : start + SAMPLE_ROWS] if line.strip()], sep)
    if dialect["delimiter"] == " ":
        lines = [f"{line.strip()}\n" for line in lines]
    rows = _rows(source, lines, start, dialect)
    if not (first := list(islice(rows, SAMPLE_ROWS))):
        raise DataError(f"{source} is empty{f' after line {skip}' if skip else ''}.")
    if _has_row_names(first, lines, dialect["delimiter"]):
        first[0][1].insert(0, "")
    position = find_header(source, first) if skip is None else 0
    return _grid(source, first[position], chain(first[position + 1 :], rows), dialect["delimiter"])


def _dialect(lines: list[str], sep: str | None) -> dict[str, Any]:
    from clevercsv import Sniffer

    sample = "".join(lines[:5]) + "".join(lines[5:])[:_SNIFFED].rpartition("\n")[0]
    # A comma is also a decimal mark, so it yields to a tab or a semicolon that is in every line.
    everywhere = [mark for mark in "\t;" if all(mark in _QUOTED.sub("", line) for line in lines)]
    found = Sniffer().sniff(sample, [sep] if sep else everywhere or _SEPARATORS) if sample else None
    sniffed = found.delimiter if found else ""
    if sniffed == " " and not ('" ' in lines[-1] or all(" " in line.strip() for line in (lines[0], lines[-1]))):
        sniffed = ""  # one column, with a space in its name or its labels
    escapes_quotes = found and found.escapechar == "\\" and '\\"' in sample  # as R's write.table does
    return {
        "delimiter": sep or sniffed or ",",
        "escapechar": "\\" if escapes_quotes else None,
        "skipinitialspace": True,
    }


def _rows(source: str, lines: list[str], start: int, dialect: dict[str, Any]) -> Iterator[Row]:
    """The rows that are not blank. pandas's reader would pad a short one, and Arrow's let an open quote pass."""
    reader, end = csv.reader(islice(lines, start, None), **dialect), start
    try:
        for row in reader:
            begin, end = end, start + reader.line_num
            if end - begin > 1 or (row and row[-1].endswith("\n")):  # a stray quote would swallow the rows below
                next(csv.reader(lines[begin:end], strict=True, **dialect))
            if (row and row[0].strip()) or "".join(row).strip():
                yield begin + 1, row
    except csv.Error as error:
        raise DataError(
            f"Cannot read {source}: {error} in line {start + reader.line_num}. Look for a stray quote there or above."
        ) from None


def _has_row_names(rows: list[Row], lines: list[str], sep: str) -> bool:
    """Whether the header lacks the cell above the row names, as R's write.table leaves it."""
    (_, header), *body = rows
    if not body or any(len(row) != len(header) + 1 for _, row in body) or not any(row[-1].strip() for _, row in body):
        return False
    names, written = [row[0] for _, row in body], [lines[line - 1] for line, _ in rows]
    if len(set(names)) < len(names) or (sep == " " and any(map(_DATE_THEN_TIME.search, written))):
        return False
    # Without quotes, the extra cell could as well come from a decimal comma or a label of two words.
    quoted = all(line.startswith('"') for line in written)
    return quoted or (len(header) > 1 and (sep in "\t;|" or (sep == " " and "".join(names).isdigit())))


def _grid(source: str, top: Row, rows: Iterable[Row], sep: str) -> Grid:
    (header_line, header), batches, cells, lines = top, [], [], []
    width = len(header)
    for line, row in rows:
        if len(row) != width:
            raise DataError(
                f"Line {line} of {source} has {len(row)} cells, but its header has {width}. "
                f"Mend the line. If the header is not line {header_line} or the separator is not {sep!r}, "
                "pass skip= or sep= to read_data, or --skip or --sep on the command line."
            )
        if row == header:
            raise DataError(f"Line {line} of {source} repeats the header.")
        cells += row
        lines.append(line)
        if len(cells) >= _BATCH:
            batches.append(pa.array(cells, pa.large_string()))
            cells = []
    body = pa.concat_arrays([*batches, pa.array(cells, pa.large_string())])
    columns = [Cells(body.take(np.arange(i, len(body), width))) for i in range(width)]
    return Grid(source, column_names(header), columns, np.array(lines, int), sep)
