"""CSV, TSV and their kin."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from berm.design.files.doubts import option
from berm.design.files.grid import SAMPLE_ROWS, Cells, Grid, column_names, find_header
from berm.errors import BermError, DataError

_SEPARATORS = "\t;|,"  # a comma loses a tie, since it is also a decimal mark
_BATCH = 100_000  # cells held as Python strings at a time


def read_delimited(path: Path, sep: str | None, skip: int | None, encoding: str) -> Grid:
    sep = "\t" if sep in ("\\t", "tab") else sep
    if sep is not None and (not isinstance(sep, str) or len(sep) != 1 or sep in '"\r\n'):
        raise BermError(f"sep must be one character, such as ';', not {sep!r}.")
    content = _decoded(path, encoding)
    lines = io.StringIO(content, newline="")
    sample = list(islice(islice(lines, min(skip or 0, len(content)), None), 10 * SAMPLE_ROWS))
    try:
        sep = sep or _separator(sample)
        if not (rows := _first_rows(sample, sep)):
            raise DataError(f"{path} is empty{f' after line {skip}' if skip else ''}.")
    except csv.Error as error:
        raise DataError(f"Cannot read {path} as a table: {error}.") from None
    skip = rows[find_header(str(path), rows)][0] - 1 if skip is None else skip + rows[0][0] - 1
    lines.seek(0)
    table: Iterator[str] = islice(lines, skip, None)
    if '" ' in content:
        table = io.StringIO(_unpadded("".join(table), sep), newline="")
    return _grid(str(path), table, sep, skip)


def _unpadded(text: str, sep: str) -> str:
    """Without spaces after a closing quote, which a strict reader refuses. What is within quotes stays as it is."""
    inside = rf"[^{re.escape(sep)}\r\n]"
    return re.sub(rf'(?<!{inside})( *+"(?:[^"]++|"")*+")(?: +(?!{inside}))?', r"\1", text)


def _decoded(path: Path, encoding: str) -> str:
    try:
        return path.read_bytes().decode(encoding).removeprefix("\ufeff")
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from None
    except (LookupError, TypeError):
        raise BermError(f"Unknown encoding {encoding!r}.") from None
    except UnicodeError:
        raise DataError(
            f"Cannot read {path} as {encoding.upper()} text. Save it as 'CSV UTF-8', or name its encoding, as in "
            f"{option('encoding', 'cp1252')}. Excel, Parquet and SPSS files are known by their suffix."
        ) from None


def _first_rows(lines: list[str], sep: str) -> list[tuple[int, list[str]]]:
    """The first rows that are not blank, each with the line that it starts on."""
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    rows, line = [], 1
    for row in reader:
        if "".join(row).strip():
            rows.append((line, row))
        if len(rows) == SAMPLE_ROWS:
            break
        line = reader.line_num + 1
    return rows


def _separator(lines: list[str]) -> str:
    """The separator that splits most lines into the same number of cells."""

    def agreeing(sep: str) -> int:
        widths = [len(row) for _, row in _first_rows(lines, sep)]
        split = Counter(width for width in widths if width > 1)
        return max(split.values()) if 2 * split.total() >= len(widths) > 0 else 0

    agreement = {sep: agreeing(sep) for sep in _SEPARATORS}
    return max(agreement, key=agreement.__getitem__) if any(agreement.values()) else ","


def _grid(name: str, lines: Iterator[str], sep: str, skipped: int) -> Grid:
    """pandas's reader would pad a short row, and Arrow's would let an open quote swallow the rows below it."""
    reader = csv.reader(lines, delimiter=sep, strict=True, skipinitialspace=True)
    batches, cells = [], []
    try:
        header = next(reader)
        width = len(header)
        for row in reader:
            if not (row and row[0].strip()) and not "".join(row).strip():
                continue
            if len(row) != width:
                raise DataError(
                    f"Line {skipped + reader.line_num} of {name} has {len(row)} cells, but its header has {width}. "
                    f"Mend the line. If the header is not line {skipped + 1} or the separator is not {sep!r}, "
                    "pass skip= or sep= to read_data, or --skip or --sep on the command line."
                )
            if row == header:
                raise DataError(f"Line {skipped + reader.line_num} of {name} repeats the header.")
            cells += row
            if len(cells) >= _BATCH:
                batches.append(pa.array(cells, pa.large_string()))
                cells = []
    except csv.Error as error:
        raise DataError(
            f"Cannot read {name}: {error} in line {skipped + reader.line_num}. Look for a stray quote there or above."
        ) from None
    body = pa.concat_arrays([*batches, pa.array(cells, pa.large_string())])
    columns = [Cells(body.take(np.arange(i, len(body), width))) for i in range(width)]
    return Grid(name, column_names(header), columns, sep)
