"""Columns of text that may be damaged numbers or dates."""

import re
from numbers import Real

import numpy as np
import pandas as pd

from berm.errors import DataError, listed, rows_named
from berm.io.data.numerals import IDENTIFIER
from berm.io.data.times import is_time

_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[-+]?[Ii]nf")
# (1.50), 1.50-, $1.50 and PsychoPy's [0.51]. Without decimals, these are as likely to be labels.
_DRESSED_NUMBER = r"\(\d[\d,]*[.,]\d+\)|\[\d+\.\d+\]|-?[$€£¥] ?\d[\d,]*[.,]\d\d|\d[\d.,]*[.,]\d+ ?[-€]"
_NUMBER_OF_ANY_LOCALE = re.compile(rf"\s*(?:{_NUMBER.pattern}|{_DRESSED_NUMBER}|[-+−]?\d[\d.,' \u00a0\u202f]*%?)\s*")
_IDENTIFIER = re.compile(IDENTIFIER)


def is_number(label: object) -> bool:
    return isinstance(label, Real) or _NUMBER.fullmatch(str(label).strip()) is not None


def not_numbers(name: str, factor: pd.Categorical, advice: str = "") -> DataError:
    """The error for text where numbers are needed, naming the cells."""
    text = [label for label in factor.categories if not is_number(label)]
    if not text:
        return DataError(f"'{name}' holds numbers stored as text or categories; write as.numeric({name}){advice}.")
    rows = np.flatnonzero(factor.isin(text))
    cells = listed((repr(label) for label in dict.fromkeys(factor[rows[:200]])), 3)
    return DataError(f"'{name}' should hold numbers, but has {cells} in {rows_named(rows)}. Mend those cells{advice}.")


def check_text_predictor(series: pd.Series, factor: pd.Categorical) -> None:
    """Catch what slips into a column of text unnoticed. Declared categories are taken as they are."""
    if not isinstance(series.dtype, pd.CategoricalDtype):
        _check_not_times(series, factor)
        _check_not_damaged_numbers(series, factor)


def _check_not_times(series: pd.Series, factor: pd.Categorical) -> None:
    times = [label for label in factor.categories if is_time(label)]
    if 2 * len(times) > len(factor.categories):
        raise DataError(
            f"'{series.name}' holds dates or times as text, such as {times[0]!r}. Convert it to numbers, "
            f"or write factor({series.name}) if these are categories."
        )


def _check_not_damaged_numbers(series: pd.Series, factor: pd.Categorical) -> None:
    """Refuse a text predictor that looks like a numeric one with a stray cell or a decimal comma."""
    numeric = [label for label in factor.categories if _NUMBER_OF_ANY_LOCALE.fullmatch(label)]
    are_codes = all(label.isdigit() and not _IDENTIFIER.fullmatch(label) for label in numeric)
    if not numeric or (are_codes and len(numeric) == len(factor.categories) <= 20):
        return
    share = factor.isin(numeric).sum() / max(1, (~factor.isna()).sum())
    if (len(numeric) >= 2 and share >= (0.75 if are_codes else 0.6)) or len(numeric) > max(
        10, len(factor.categories) / 2
    ):
        raise not_numbers(str(series.name), factor, f", or write factor({series.name}) if these are categories")
