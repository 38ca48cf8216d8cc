"""Which reader a file gets, and the options that it takes."""

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from berm.errors import BermError, DataError, check_count, choose, suggest
from berm.io.data.arrow import read_parquet
from berm.io.data.cells import Spelling, typed_frame
from berm.io.data.delimited import read_delimited
from berm.io.data.grid import without_survey_header
from berm.io.data.labelled import labelled_frame, read_variables
from berm.io.data.r_objects import read_r
from berm.io.data.records import read_records
from berm.io.data.text import DECOMPRESSORS, read_text
from berm.io.data.workbook import read_workbook

_FORMATS = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "a workbook"),
    **dict.fromkeys((".parquet", ".pq"), "a Parquet file"),
    **dict.fromkeys((".sav", ".zsav", ".por"), "an SPSS file"),
    ".dta": "a Stata file",
    **dict.fromkeys((".sas7bdat", ".xpt"), "a SAS file"),
    **dict.fromkeys((".rds", ".rdata", ".rda"), "an R file"),
    ".json": "JSON",
    **dict.fromkeys((".jsonl", ".ndjson"), "JSON Lines"),
}
_OPTIONS = {
    "a text file": ("sep", "decimal", "skip", "encoding", "na", "text"),
    **dict.fromkeys(("JSON", "JSON Lines"), ("decimal", "encoding", "na", "text")),
    "a workbook": ("sheet", "decimal", "skip", "na", "text"),
    "a Parquet file": (),
    **dict.fromkeys(("an SPSS file", "a Stata file", "a SAS file"), ("na", "labels", "codes")),
    "an R file": ("sheet", "na", "labels", "codes"),
}
_NOT_READ = {
    ".omv": "a jamovi file",
    ".jasp": "a JASP file",
    ".xml": "XML",
    ".rm5": "a RevMan file",
    ".mat": "a MATLAB file",
    ".psydat": "a PsychoPy pickle",
    ".spv": "SPSS output",
    ".numbers": "a Numbers file",
    ".pdf": "a PDF file",
    **dict.fromkeys((".html", ".htm"), "HTML"),
    **dict.fromkeys((".edat", ".edat2", ".edat3"), "an E-Prime file"),
    **dict.fromkeys((".doc", ".docx"), "a Word file"),
    **dict.fromkeys((".pkl", ".pickle"), "a pickle"),
    **dict.fromkeys((".feather", ".arrow"), "a Feather file"),
    **dict.fromkeys((".h5", ".hdf5", ".nc"), "an HDF5 or NetCDF file"),
    **dict.fromkeys((".db", ".sqlite", ".mdb", ".accdb"), "a database"),
    **dict.fromkeys((".zip", ".7z", ".rar", ".tar", ".tgz", ".zst"), "an archive"),
}


def read_data(
    path: str | os.PathLike[str],
    *,
    sheet: str | int | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    skip: int | None = None,
    encoding: str | None = None,
    na: Sequence[str] = (),
    text: Sequence[str] = (),
    labels: Sequence[str] = (),
    codes: Sequence[str] = (),
) -> pd.DataFrame:
    """Read a file as `data=path` does. The options settle what it leaves ambiguous.

    - `sheet`: a workbook's sheet, by name or counting from 1; or the name of a data frame in an .RData file.
    - `sep`: the character between cells. `decimal`: the decimal mark, "." or ",".
    - `skip`: the number of lines above the header. `encoding`: that of a text file.
    - `na`: further spellings of a missing value. `text`: columns to keep as they are written.
    - `labels`, `codes`: SPSS or Stata variables to read as their value labels, or as their numbers.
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
    elif "labels" in _OPTIONS[kind]:
        variables = read_r(file, sheet) if kind == "an R file" else read_variables(file, kind)
        frame = labelled_frame(variables, na, labels, codes)
    else:
        if kind == "a workbook":
            grid = read_workbook(file, sheet, skip)
        elif kind == "a text file":
            grid = read_delimited(str(file), read_text(file, encoding), sep, skip)
        else:
            grid = read_records(str(file), read_text(file, encoding), kind == "JSON Lines")
        frame = typed_frame(without_survey_header(grid), Spelling(decimal, na, text))
    for name in (*text, *labels, *codes):
        if name not in frame.columns:
            raise DataError(f"{file} has no column '{name}'. {suggest(name, list(frame.columns))}")
    return frame


def takes_option(path: str | os.PathLike[str], name: str) -> bool:
    return name in _OPTIONS[_kind(Path(path))]


def _kind(file: Path) -> str:
    is_compressed = file.suffix.lower() in DECOMPRESSORS
    suffix = (Path(file.stem) if is_compressed else file).suffix.lower()
    if name := _NOT_READ.get(suffix):
        advice = "Unpack it" if name == "an archive" else "Export its data as CSV"
        raise DataError(f"{file} is {name}, which berm does not read. {advice}.")
    kind = _FORMATS.get(suffix, "a text file")
    if is_compressed and "encoding" not in _OPTIONS[kind]:
        raise DataError(f"{file} is {kind} that has been compressed. Unpack it.")
    return kind


def _texts(values: object) -> tuple[str, ...]:
    if values is None:
        return ()
    return tuple(map(str, values)) if pd.api.types.is_list_like(values) else (str(values),)  # type: ignore[call-overload]
