"""Numbers written with a decimal point or a decimal comma. Every function takes an Arrow array of text."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from berm.arrays import Array

IDENTIFIER = r"0\d+|\d{16,}"  # as a number it would lose its leading zero or its last digits
OTHER_MARK = {".": ",", ",": "."}

_MOST_CHOICES = 12  # beyond that, a pair out of order, such as 23,4, is a number
_SPACERS = " '’\u202f"  # between thousands, whatever the decimal mark


@dataclass(frozen=True)
class Notation:
    """What a column of numbers shows of its decimal mark."""

    marks: tuple[str, ...]  # those under which every cell is a number
    example: str | None = None  # a cell whose value depends on the mark
    proven: bool = True  # whether the cells alone rule out that a 1.234 or 1,234 among them is misread
    mixed: bool = False  # whether it has both 1.234 and 1,234, and nothing to tell them apart
    may_be_choices: bool = False  # whether every comma could as well part two answers, as in 1,3


def _pattern(mark: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{OTHER_MARK[mark]}{_SPACERS}]\d{{3}})+"
    return rf"[-+−]?(?:(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?|(?i:inf|infinity))"


def _matches(texts: Any, pattern: str) -> Any:
    return pc.match_substring_regex(texts, f"^(?:{pattern})$".replace(r"\d", r"\p{Nd}"))  # digits of any script


def _all_match(texts: Any, pattern: str) -> bool:
    # The first cells settle most columns that do not match.
    return all(pc.all(_matches(part, pattern), min_count=0).as_py() for part in (texts[:50], texts[50:]))


def notation(texts: Any) -> Notation | None:
    """How the cells are written, or None if they are not all numbers."""
    marks = tuple(mark for mark in OTHER_MARK if _all_match(texts, _pattern(mark)))
    if not marks or pc.any(_matches(texts, IDENTIFIER)).as_py():
        return None
    if len(marks) == 2:
        marked = texts.filter(pc.match_substring_regex(texts, "[.,]"))
        mixed = all(pc.any(pc.match_substring(marked, mark)).as_py() for mark in marks)
        return Notation(marks, marked[0].as_py(), False, mixed) if len(marked) else Notation(marks)
    decimals, grouped = (texts.filter(pc.match_substring(texts, mark)) for mark in (marks[0], OTHER_MARK[marks[0]]))
    if not len(grouped):
        return Notation(marks, decimals[0].as_py(), may_be_choices=_may_be_choices(texts))
    return Notation(marks, grouped[0].as_py(), pc.any(pc.match_substring(grouped, marks[0])).as_py())


def _may_be_choices(texts: Any) -> bool:
    """Surveys list the codes of different answers in order, or as they were clicked."""
    if not _all_match(texts, r"\d\d?|[1-9]\d?,[1-9]\d?"):
        return False
    pairs = [[int(code) for code in text.split(",")] for text in texts.to_pylist() if "," in text]
    return all(first < second or second < first <= _MOST_CHOICES for first, second in pairs)


def parsed(texts: Any, mark: str) -> Array:
    plain = pc.replace_substring_regex(texts, f"[{OTHER_MARK[mark]}{_SPACERS}]", "")
    plain = pc.replace_substring(pc.replace_substring(plain, mark, "."), "−", "-")
    if pc.all(pc.string_is_ascii(plain), min_count=0).as_py():
        return pc.cast(plain, pa.float64()).to_numpy()
    return np.array([float(text) for text in plain.to_pylist()])
