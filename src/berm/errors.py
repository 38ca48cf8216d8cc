"""What berm raises and warns, and the wording that its messages share."""

import difflib
import sys
import warnings
from collections.abc import Collection, Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray


class BermError(ValueError):
    """Input that berm cannot use. Every error that berm raises on purpose is one of these."""


class FormulaError(BermError):
    """A formula, prior or hypothesis that cannot be read."""


class DataError(BermError):
    """Data that do not fit the model."""


class PriorError(BermError):
    """A prior that is invalid, matches nothing, or cannot support the request."""


class UnsupportedError(BermError):
    """Something that berm, or the chosen back end, cannot do."""


class BermWarning(UserWarning):
    """Something that may change how a result should be read."""


class ConvergenceWarning(BermWarning):
    """The draws may not represent the posterior."""


def warn(message: str, category: type[BermWarning] = BermWarning) -> None:
    """Warn at the user's line, however deep in berm the cause was found."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("berm."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


def listed(items: Iterable[object], most: int = 12) -> str:
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def rows_named(positions: Sequence[int] | Iterable[int]) -> str:
    """Name rows as a person counts them, from 1 and without the header."""
    numbers = [int(position) + 1 for position in positions]
    return f"row{'s' if len(numbers) > 1 else ''} {listed(numbers, 8)} (counting from 1)"


def suggest(name: str, known: Collection[str]) -> str:
    """The end of a message about an unknown name: the likely one, and the valid ones."""
    close = [k for k in known if k.casefold() == name.casefold()] or difflib.get_close_matches(name, list(known), 1)
    guess = f"Did you mean '{close[0]}'? " if close else ""
    return f"{guess}Valid names: {listed(known, 40) or 'none'}."


def choose(argument: str, value: object, options: Collection[str]) -> None:
    if not isinstance(value, str) or value not in options:
        raise BermError(f"Unknown {argument} {value!r}. {suggest(str(value), options)}")


def check_count(argument: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value.__index__() < least:
        raise BermError(f"{argument} must be a whole number of at least {least}, not {value!r}.")


def as_numbers(argument: str, values: ArrayLike) -> NDArray[np.float64]:
    try:
        return np.asarray(values, float)
    except (TypeError, ValueError):
        raise BermError(f"{argument} must be numbers, not {values!r}.") from None
