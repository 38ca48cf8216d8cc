"""Rows of totals among a table's studies, as RevMan and spreadsheets write them."""

import re
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from berm.arrays import Array
from berm.errors import DataError, warn

_WORDS = (
    r"(?:grand |sub[- ]?)?totals?|overall|sums?|all(?: studies| trials)?|pooled|combined|summary"
    r"|gesamt|insgesamt|summe|totaal|totale|合计|总计|小计|合計"
)
_MENTION = re.compile(rf"\b(?:{_WORDS})\b", re.IGNORECASE)
# The whole label, as in "Subtotal (95% CI)" or "Total events:". "TOTAL 2015" and "Sum (2010)" are studies.
_WHOLE = re.compile(rf"\W*(?:{_WORDS})(?: events| effect| estimate| n)?\s*(?:\((?!\d{{4}}).*\))?\W*", re.IGNORECASE)
_CELLS_OF_A_TABLE = 4
_FEWEST_STUDIES = 3  # whose sizes rarely add up to another's by chance
_ROUNDING = 0.05  # of the range of the averaged values


def find_totals(
    frame: pd.DataFrame, labels: pd.Series | None, counts: Array, averages: Array, named: Callable[[Array], str]
) -> Array:
    """Which rows are totals by both label and numbers. Those that are by only one of the two are refused.

    `counts` and `averages` are (rows, columns): what a total adds up, and what it averages. `labels` names the studies;
    without it, the first column of text does. `named` puts chosen rows into words.
    """
    texts = [values for _, values in frame.items() if any(isinstance(cell, str) for cell in values)]
    labels = next(iter(texts), None) if labels is None else labels
    whole, mentioned, hinted = (np.zeros(len(frame), bool) for _ in range(3))
    if labels is not None:
        whole, mentioned = _matching(labels, _WHOLE.fullmatch), _matching(labels, _MENTION.search)
    for values in texts:
        hinted |= _matching(values, _WHOLE.fullmatch)
    # A word that the rows share, such as the scale "Total", says nothing of any one.
    whole, mentioned = whole & ~whole.all(), mentioned & ~mentioned.all()
    hinted &= 2 * hinted.sum() <= len(hinted)

    totals, suspect = np.zeros(len(frame), bool), whole.copy()
    for row in np.flatnonzero(mentioned | hinted).tolist():
        others = np.flatnonzero(~(whole | totals) & (np.arange(len(frame)) != row))
        if _adds_up(counts, row, others, 1 if whole[row] else 2):
            totals[row], suspect[row] = whole[row], True
    totals |= whole & np.isnan(counts).any(axis=1)  # such as RevMan's "Total events"
    rest = np.flatnonzero(~(suspect | totals) & np.nan_to_num(counts).any(axis=1))
    suspect[rest[_unlabelled(counts[rest], averages[rest])]] = True
    # A row without its means cannot pass for a study, whatever it is.
    if (suspect := suspect & ~totals & ~np.isnan(averages).any(axis=1)).any():
        raise DataError(
            f"The label or the counts of {named(suspect)} are those of a total of other rows. "
            "Remove every total and subtotal from the data, or pass check_totals=False if each row is a study."
        )
    if totals.any():
        warn(f"Totals of other rows are left out: {named(totals)}.")
    return totals


def _matching(values: pd.Series, match: Callable[[str], object]) -> Array:
    return np.array([isinstance(cell, str) and bool(match(cell)) for cell in values])


def _adds_up(counts: Array, row: int, others: Array, fewest: int) -> bool:
    """Whether a row is the sum of all `others`, or of at least `fewest` just above or below it."""
    runs = (others[others > row], others[others < row][::-1])
    return len(others) >= fewest and (
        _leading(counts[row], counts[others]) == len(others)
        or any(_leading(counts[row], counts[run]) >= fewest for run in runs)
    )


def _leading(total: Array, rows: Array) -> int:
    """How many of the first rows add up to `total` in the columns that it has; 0 if no number does."""
    known = ~np.isnan(total)
    agrees = np.isclose(np.nancumsum(rows[:, known], axis=0), total[known], rtol=1e-9).all(axis=1)
    return int(np.flatnonzero(agrees).max(initial=-1)) + 1 if known.any() else 0


def _unlabelled(counts: Array, averages: Array) -> list[int]:
    """The rows that are sums of others where chance is no likely cause."""
    rows, complete = np.arange(len(counts)), ~np.isnan(counts).any(axis=1)
    is_table = counts.shape[1] >= _CELLS_OF_A_TABLE
    found = []
    for row in rows[complete & np.isclose(2 * counts, np.nansum(counts, axis=0), rtol=1e-9).all(axis=1)]:
        others = np.delete(rows, row)
        if len(others) >= (2 if is_table else _FEWEST_STUDIES) or _is_average(row, others, counts, averages):
            found.append(row)
    for order in (rows, rows[::-1]):  # totals above their studies, then below
        if is_table:
            found += [
                row
                for i, row in enumerate(order)
                if complete[row] and _leading(counts[row], counts[order[i + 1 :]]) > 1
            ]
        found += list(order[list(_heads(counts[order]))])
    return found


def _is_average(row: int, others: Array, counts: Array, averages: Array) -> bool:
    if len(others) < 2 or not averages.size:
        return False
    values = averages[others]
    weighted = np.average(values, axis=0, weights=np.nansum(counts[others], axis=1))
    gaps = np.abs(averages[row] - [weighted, values.mean(axis=0), values.sum(axis=0)]).min(axis=0)
    return bool((gaps < _ROUNDING * np.ptp(values, axis=0)).all())


def _heads(counts: Array) -> Iterator[int]:
    """The subtotals, if the whole table is blocks that each follow their own; and any grand total above them."""
    for first in (0, 1):
        heads, row = [], first
        while row < len(counts) and (size := _leading(counts[row], counts[row + 1 :])):
            heads.append(row)
            row += size + 1
        has_grand_total = first and heads and _leading(counts[0], counts[heads]) == len(heads) > 1
        # Equal neighbours are common, so on average a block must have two studies.
        has_enough = len(counts) - first - len(heads) >= max(_FEWEST_STUDIES, 2 * len(heads))
        if row == len(counts) and heads and (has_grand_total or (not first and has_enough)):
            yield from [*[0] * first, *heads]
