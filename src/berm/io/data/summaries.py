"""Rows that sum up the others, which people add below a table."""

import re
from collections.abc import Callable, Collection

import numpy as np
import pandas as pd

from berm.arrays import Array
from berm.errors import DataError
from berm.io.data.notes import option

_MOST_ROWS = 10  # in a block of statistics: N, sum, mean, median, SD, variance, SE, minimum and maximum fit
_TOTAL = (
    r"(?:.+ )?(?:sub)?totals?|sum|summe|somme|suma|gesamt|insgesamt|overall|mean|average|avg|mittelwert|durchschnitt"
    r"|moyenne|合计|总计|平均值?|均值"
)
_SPREAD = r"s\.?d\.?|std\.?|st(?:d|andard)?\.? ?dev(?:iation)?\.?|standardabweichung|标准差|var|variance|s\.?e\.?m?\.?"
_STATISTICS: dict[str, Callable[[Array], list[float]]] = {
    f"{_TOTAL}|m": lambda x: [x.sum(), x.mean()],
    _SPREAD: lambda x: [x.std(ddof=1), x.std(), x.var(ddof=1), x.std(ddof=1) / np.sqrt(len(x))],
    "median|mdn": lambda x: [float(np.median(x))],
    "min(?:imum)?|max(?:imum)?": lambda x: [x.min(), x.max()],
    "n|count": lambda x: [len(x)],
}
_LABEL = re.compile(rf"(?i)(?:{'|'.join(_STATISTICS)}):?")


def check_no_summaries(frame: pd.DataFrame, source: str, lines: Array, verbatim: Collection[str]) -> None:
    """Refuse a row that its label or its place marks as a summary. `lines` has each row's line in the file."""
    if len(frame) < 3:
        return
    numbers, filled = frame.select_dtypes(float).to_numpy(), frame.notna().to_numpy()
    labels = _labels(frame)
    kept = {row for row, (name, _) in labels.items() if name in verbatim}
    gaps = np.flatnonzero(np.diff(lines) > 1) + 1
    is_set_apart = 0 < len(gaps) <= 3 and gaps[0] >= max(2, len(frame) - _MOST_ROWS)
    below = range(gaps[0] if is_set_apart else len(frame) - 1, len(frame))
    observed = np.ones(len(frame), bool)
    observed[[*labels, *below]] = False
    if observed.sum() < 2:
        return
    always_filled = filled[observed].all(axis=0)
    for row in sorted({*labels, *below} - kept):
        is_thin = not filled[row, always_filled].all()
        if row in labels:
            name, text = labels[row]
            since = max((other for other in labels if other < row), default=-1) + 1  # for a subtotal
            above = np.flatnonzero(observed[since:row]) + since
            statistic = next(f for words, f in _STATISTICS.items() if re.fullmatch(rf"(?i)(?:{words}):?", text))
            found = [_matches(numbers[row], numbers[rows], statistic) for rows in (observed, above)]
            # Max, M or N may be a name, and then equals its statistic by chance.
            is_plain = re.fullmatch(rf"(?i)(?:{_TOTAL}|{_SPREAD}):?", text) is not None
            fewest = 1 if is_thin else 3
            is_shown = any(any(hits) if is_plain else all(hits) and len(hits) >= fewest for hits in found)
            if is_shown or (is_set_apart and row in below and (is_thin or is_plain)):
                raise DataError(
                    f"Line {lines[row]} of {source}, {text!r}, sums up the others. Remove it; "
                    f"or, if it is an observation, use {option('text', name)}."
                )
        elif is_set_apart:
            hits = _matches(numbers[row], numbers[observed], lambda x: [x.sum(), x.mean(), x.std(ddof=1)])
            if (hits and all(hits) and len(below) <= 3) or not filled[below][:, always_filled].all(axis=1).any():
                raise DataError(
                    f"Line {lines[row]} of {source}, below a blank row, looks like a summary or a note. "
                    "Remove it; or, if it is an observation, remove the blank row."
                )
        elif is_thin and not kept and observed.sum() > 2:
            hits = _matches(
                numbers[row], numbers[observed], lambda x: [x.sum(), x.mean() if x.mean() % 0.5 else np.nan]
            )
            if hits and all(hits):
                raise DataError(
                    f"Line {lines[row]} of {source} has empty cells, and the sum or mean of the others. "
                    "Remove it; or, if it is an observation, move it up."
                )


def _labels(frame: pd.DataFrame) -> dict[int, tuple[str, str]]:
    """The rows with the name of a statistic in a cell, each with that column and cell. One that recurs is a level."""
    labels: dict[int, tuple[str, str]] = {}
    for name, series in frame.items():
        if series.dtype == object:
            counts = series.value_counts(sort=False)
            once = [text for text in counts.index[counts == 1].tolist() if _LABEL.fullmatch(text)]
            labels |= {int(row): (str(name), series.iloc[row]) for row in np.flatnonzero(series.isin(once))}
    return labels


def _matches(row: Array, others: Array, statistic: Callable[[Array], list[float]]) -> list[bool]:
    """For each number of the row, whether it is that statistic of its column, rounded as it is written."""
    hits = []
    for value, column in zip(row, others.T, strict=True):
        if np.isfinite(value) and len(np.unique(column := column[np.isfinite(column)])) > 1:
            decimals = min(len(np.format_float_positional(value).partition(".")[2]), 6)
            slack = min(0.51 * 10.0**-decimals, 0.02 * abs(value)) + 1e-9 * abs(value)
            hits.append(bool((np.abs(np.array(statistic(column)) - value) <= slack).any()))
    return hits
