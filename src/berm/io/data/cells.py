"""The cells of a text file or a sheet as numbers, logicals, times or text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from berm.arrays import Array
from berm.errors import rows_named
from berm.io.data.grid import Cells, Grid
from berm.io.data.labels import LOGICAL_LEVELS, label
from berm.io.data.notes import MERGED, note_ambiguity, option
from berm.io.data.numerals import Notation, notation, parsed
from berm.io.data.summaries import check_no_summaries
from berm.io.data.times import parsed_times

_MISSING = ("", "NA", "NaN", "nan", "N/A", "n/a", "#N/A", "<NA>")
_MISSING_OR_LEVEL = (".", "NULL")  # among words, the user must say which
_NO_VALUE = ("null", "undefined", "#NULL!", "na", "NAN", "n.a.", "-", "–", "—", "?", "missing")
_MISSING_AMONG_NUMBERS = (*_MISSING_OR_LEVEL, *_NO_VALUE)
_REACTION_TIME = re.compile(r"(?i)(?:.*[._ ])?rt(?:[._ ].*)?")
_MOST_DOSES = 20  # distinct numbers; a column with more is a measurement


@dataclass(frozen=True)
class Spelling:
    """What the user has said of how cells are written."""

    decimal: str | None
    na: Sequence[str]
    text: Sequence[str]


class _Column:
    """A column as its distinct cells, so that each is judged once."""

    def __init__(self, name: str, cells: Cells, spelling: Spelling) -> None:
        self.name, self.cells, self.verbatim = name, cells, name in spelling.text
        spaced = pc.replace_substring(
            cells.text, "\u00a0", " "
        )  # a no-break space would make a second, identical level
        encoded = pc.utf8_trim_whitespace(spaced).dictionary_encode()
        self.codes, self.distinct = encoded.indices.to_numpy(), encoded.dictionary
        self.missing = self.among(("", *spelling.na) if self.verbatim else (*_MISSING, *spelling.na))
        self.valued = ~self.missing & ~self.among(_MISSING_AMONG_NUMBERS)
        self.spelled = self.valued.copy()  # the cells whose number must be read from text
        if cells.stored is not None:
            self.spelled &= np.bincount(self.codes, np.isnan(cells.stored), len(self.distinct)) > 0
        could_be_numbers = not self.verbatim and (self.valued.any() or self.missing.all())
        self.notation = notation(self.texts(self.spelled)) if could_be_numbers else None
        if could_be_numbers and (none := self.among(["None"])).any() and self._is_measurement(self.valued & ~none):
            self.notation = notation(self.texts(self.spelled & ~none))
            if self.notation:
                self.valued &= ~none
                self.spelled &= ~none

    def _is_measurement(self, cells: Array) -> bool:
        """PsychoPy writes None for no response, but among doses or counts it may mean zero."""
        if _REACTION_TIME.fullmatch(self.name) or cells.sum() > _MOST_DOSES:
            return True
        digits = [len(re.sub(r"\D", "", text).strip("0")) for text in self.texts(cells).to_pylist()]
        return 2 * sum(count >= 3 for count in digits) > len(digits) and 2 * len(digits) > cells[self.codes].sum()

    def texts(self, which: Array) -> Any:
        return self.distinct.filter(pa.array(which))

    def among(self, texts: Sequence[str]) -> Array:
        return pc.is_in(self.distinct, pa.array(texts, pa.large_string())).to_numpy(zero_copy_only=False)

    def cite(self, text: str) -> str:
        first = np.flatnonzero(self.among([text])[self.codes])[:1]
        return f"'{self.name}' has {text!r} in {rows_named(first)}"

    def numbers(self, mark: str, na: Sequence[str]) -> tuple[pd.Series, list[str]]:
        """The values, and two cells that are one number but could be two ids, such as 1.1 and 1.10."""
        values = np.full(len(self.distinct), np.nan)
        values[self.spelled] = parsed(self.texts(self.spelled), mark)
        rows = values[self.codes]
        if (stored := self.cells.stored) is not None:
            rows = np.where(np.isnan(stored) | ~self.valued[self.codes], rows, stored)
            values[self.codes] = rows
        if na:  # -99 also stands for -99.00
            rows[np.isin(rows, pd.to_numeric([text.replace(mark, ".") for text in na], errors="coerce"))] = np.nan
        ordered = np.sort(values)
        repeated = ordered[1:][ordered[1:] == ordered[:-1]]
        pair = self.texts(values == repeated[0])[:2].to_pylist() if len(repeated) else []
        return pd.Series(rows), pair

    def others(self) -> pd.Series:
        """The values of a column that is not numbers."""
        texts = np.array(self.distinct.to_pylist(), object)
        texts[self.missing] = None
        if not self.verbatim:
            if (times := parsed_times(texts[self.valued].tolist())) is not None:
                return pd.Series(times, np.flatnonzero(self.valued)).reindex(self.codes).reset_index(drop=True)
            if self.valued.any() and all(text.upper() in LOGICAL_LEVELS for text in texts[self.valued]):
                flags = np.array([str(text).upper() == "TRUE" for text in texts])
                return pd.Series(pd.arrays.BooleanArray(flags[self.codes], ~self.valued[self.codes]))
        return pd.Series(texts[self.codes], dtype=object)

    def ambiguity(self, spelling: Spelling) -> str | None:
        """Why a column that was left as text may be something else."""
        keep = f"If these are labels, use {option('text', self.name)}."
        if self.notation and self.notation.example:
            cause = f"{self.cite(self.notation.example)}, "
            if spelling.decimal:
                return f"{cause}which is no number with the decimal mark {spelling.decimal!r}. Mend the cells. {keep}"
            cell = pa.array([self.notation.example])
            readings = (
                f"If it means {label(parsed(cell, mark)[0])}, use {option('decimal', mark)}."
                for mark in self.notation.marks
            )
            if self.notation.may_be_choices:
                return f"{cause}which may be two answers or one number. {' '.join(readings)} {keep}"
            return f"{cause}and the file's decimal mark is unclear. {' '.join(readings)} {keep}"
        if not self.verbatim and (unclear := self.texts(self.among(_MISSING_OR_LEVEL) & ~self.missing).to_pylist()):
            return (
                f"{self.cite(unclear[0])}, which may be a missing value or a label. "
                f"If it is missing, use {option('na', unclear[0])}. {keep}"
            )
        return None


def typed_frame(grid: Grid, spelling: Spelling) -> pd.DataFrame:
    columns = [
        _Column(name or f"unnamed{i}", cells, spelling)
        for i, (name, cells) in enumerate(zip(grid.header, grid.columns, strict=True), 1)
        if name or pc.any(pc.not_equal(pc.utf8_trim_whitespace(cells.text), "")).as_py()
    ]
    notations = [column.notation for column in columns if column.notation]
    clear = [found for found in notations if len(found.marks) == 1 and found.proven]
    shown = {found.marks[0] for found in clear if not found.may_be_choices}
    if grid.sep == ";" and clear and not shown:  # semicolons are themselves a sign of decimal commas
        shown = {","}
    values, merged, ambiguities = [], {}, {}
    for column in columns:
        if column.notation and (mark := _decimal_mark(column.notation, spelling.decimal, shown, grid.sep)):
            series, merged[column.name] = column.numbers(mark, spelling.na)
        elif (series := column.others()).dtype == object and (ambiguity := column.ambiguity(spelling)):
            ambiguities[column.name] = ambiguity
        values.append(series)
    frame = pd.DataFrame(dict(enumerate(values))).set_axis([column.name for column in columns], axis=1)
    check_no_summaries(frame, grid.source, grid.lines, spelling.text)
    if merged := {name: pair for name, pair in merged.items() if pair}:
        frame.attrs[MERGED] = merged
    for name, message in ambiguities.items():
        note_ambiguity(frame, name, "text", message)
    return frame


def _decimal_mark(column: Notation, stated: str | None, shown: set[str], sep: str | None) -> str | None:
    """The mark to read a column with, given those that the file's columns show; None if that would be a guess."""
    if column.example is None:
        return "."
    if stated:
        return stated if stated in column.marks else None
    if len(column.marks) == 1:
        # Where the comma is not the file's decimal mark, 1,2 may be a list of two answers.
        commas_expected = (sep == ";" and not column.may_be_choices) or (sep not in (",", None) and shown == {","})
        return column.marks[0] if column.proven and (column.marks == (".",) or commas_expected) else None
    if column.mixed:
        return None
    if "." in column.example:
        return "." if shown == {"."} or (not shown and sep != ";") else None
    return "," if shown == {","} and sep not in (",", None) else None
