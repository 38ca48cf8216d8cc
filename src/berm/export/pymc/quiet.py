"""Keeping the libraries' notices out of the user's output."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quiet() -> Iterator[None]:
    """Hide notices about compilers, BLAS and future versions, some of which come at import. Errors still show."""
    before = logging.root.manager.disable
    logging.disable(max(before, logging.WARNING))
    try:
        with warnings.catch_warnings():
            # Numba gives a file's path in place of its module.
            warnings.filterwarnings("ignore", module=r"(.*[/\\])?(arviz|bambi|formulae|numba|nutpie|pymc|pytensor)\b")
            yield
    finally:
        logging.disable(before)
