"""Dates, times and durations that are written as text."""

import re
from collections.abc import Sequence

import pandas as pd

_MONTH = r"(?:jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_DAY, _YEAR = r"(?:0?[1-9]|[12]\d|3[01])", r"(?:(?:19|20)?\d\d)"
_CLOCK = r"\d+[:h][0-5]\d(?:[:.][0-5]\d(?:[.,]\d+)?)?(?:\s?[ap]m)?(?: ?(?:Z|UTC|GMT|[-+]\d\d:?\d\d))?"
_DATE = (
    rf"\d{{4}}[-/.年]{_DAY}[-/.月]{_DAY}日?|{_DAY}[-/]{_DAY}[-/]{_YEAR}|{_DAY}\.{_DAY}\.\d{{4}}|\d\d\.\d\d\.\d\d"
    rf"|{_DAY}\.?[- ]?{_MONTH}[- ]?{_YEAR}|{_MONTH} {_DAY},? \d{{4}}|\d{{4}}_{_MONTH}_\d\d_\d{{4}}"
)
_MOMENT = re.compile(rf"(?i)(?:{_DATE})(?:(?:,? +|[T_]){_CLOCK})?|{_CLOCK}")
_DURATION = re.compile(r"-?\d+:[0-5]\d:[0-5]\d(?:\.\d+)?")
# A year of two digits could as well be the day, so those are left out.
_DATE_FORMATS = ("%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y")
_MONTH_NAME_FORMATS = ("%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y")
_CLOCK_FORMATS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_FORMATS = ("ISO8601", *(date + clock for date in _DATE_FORMATS + _MONTH_NAME_FORMATS for clock in _CLOCK_FORMATS))


def is_time(text: str) -> bool:
    """Whether a cell looks like a date or a time, even one that could be read in several ways."""
    return _MOMENT.fullmatch(text) is not None


def parsed_times(texts: Sequence[str]) -> pd.Index | None:
    """The cells as dates or durations, if there is just one way to read them all."""
    if not len(texts):
        return None
    if all(map(_DURATION.fullmatch, texts)):
        durations = pd.to_timedelta(texts, errors="coerce")
        return None if durations.hasnans else durations
    if not all(map(is_time, texts)):
        return None
    zoned = {re.search(r"(?:Z|:\d.*[-+]\d\d:?\d\d)$", text) is not None for text in texts}
    if len(zoned) > 1:
        return None
    readings = [
        pd.to_datetime(texts, format=form, errors="coerce", utc=True in zoned)
        for form in _FORMATS
        if pd.notna(pd.to_datetime(texts[0], format=form, errors="coerce"))
    ]
    whole = [reading for reading in readings if not reading.hasnans]
    return whole[0] if whole and all((reading == whole[0]).all() for reading in whole) else None
