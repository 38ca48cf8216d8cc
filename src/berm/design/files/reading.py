"""Which reader a file gets, and the options that it takes."""

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from berm.design.files.arrow import read_parquet
from berm.design.files.cells import Spelling, typed_frame
from berm.design.files.delimited import read_delimited
from berm.design.files.spss import read_spss
from berm.design.files.workbook import read_workbook
from berm.errors import BermError, DataError, check_count, choose, suggest

_FORMATS = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "a workbook"),
    **dict.fromkeys((".parquet", ".pq"), "a Parquet file"),
    **dict.fromkeys((".sav", ".zsav"), "an SPSS file"),
}
_OPTIONS = {
    "a text file": ("sep", "decimal", "skip", "encoding", "na", "text"),
    "a workbook": ("sheet", "decimal", "skip", "na", "text"),
    "a Parquet file": (),
    "an SPSS file": ("na", "labels", "codes"),
}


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
    """Read a CSV, TSV, Excel, Parquet or SPSS file as `data=path` does. The options settle what it leaves ambiguous.

    - `sheet`: a workbook's sheet, by name or counting from 1.
    - `sep`: the character between cells. `decimal`: the decimal mark, "." or ",".
    - `skip`: the number of lines above the header. `encoding`: that of a text file.
    - `na`: further spellings of a missing value. `text`: columns to keep as they are written.
    - `labels`, `codes`: SPSS variables to read as their value labels, or as their numbers.
    """
    if not isinstance(path, str | os.PathLike):
        raise DataError(f"read_data takes the path of a file, not {type(path).__name__}.")
    file = Path(os.path.expanduser(path))
    kind = _kind(file)
    na, text, labels, codes = map(_texts, (na, text, labels, codes))
    given = {"sheet": sheet, "sep": sep, "decimal": decimal, "skip": skip, "na": na, "text": text}
    given |= {"labels": labels, "codes": codes, "encoding": None if encoding == "utf-8" else encoding}
    for name, value in given.items():
        if value not in (None, ()) and name not in _OPTIONS[kind]:
            raise BermError(f"The option '{name}' does not apply to {file}, which is read as {kind}.")
    if decimal is not None:
        choose("decimal mark", decimal, (".", ","))
    if skip is not None:
        check_count("skip", skip, 0)
    if not os.path.exists(file) or os.path.isdir(file):
        raise DataError(f"Cannot read {file}: {'it is a folder' if os.path.isdir(file) else 'there is no such file'}.")

    if kind == "a Parquet file":
        frame = read_parquet(file)
    elif kind == "an SPSS file":
        frame = read_spss(file, na, labels, codes)
    else:
        grid = read_workbook(file, sheet, skip) if kind == "a workbook" else read_delimited(file, sep, skip, encoding)
        frame = typed_frame(grid, Spelling(decimal, na, text))
    for name in (*text, *labels, *codes):
        if name not in frame.columns:
            raise DataError(f"{file} has no column '{name}'. {suggest(name, list(frame.columns))}")
    return frame


def takes_option(path: str | os.PathLike[str], name: str) -> bool:
    return name in _OPTIONS[_kind(Path(path))]


def _kind(file: Path) -> str:
    return _FORMATS.get(file.suffix.lower(), "a text file")


def _texts(values: object) -> tuple[str, ...]:
    if values is None:
        return ()
    return tuple(map(str, values)) if pd.api.types.is_list_like(values) else (str(values),)  # type: ignore[call-overload]
