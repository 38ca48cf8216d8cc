"""The standard streams: UTF-8 in any locale, results on one and everything else on the other."""

import io
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO


def use_utf8() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def write(text: str) -> None:
    _send(sys.stdout, text)


def tell(message: str) -> None:
    with suppress(OSError):  # that nobody listens is no reason to lose a fit
        _send(sys.stderr, f"berm: {message}\n")


def _send(stream: TextIO | None, text: str) -> None:
    if stream is None:
        raise BrokenPipeError
    try:
        stream.write(text)
        stream.flush()
    except OSError:
        # Python would try the rest of the buffer again as it exits, and complain.
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        raise


@contextmanager
def shown_warnings(always: type[Warning]) -> Iterator[dict[str, type[Warning]]]:
    """Tell each warning once, without its source line. Yields the messages so far, with their categories."""
    seen: dict[str, type[Warning]] = {}

    def show(message: Warning | str, category: type[Warning], *_: object, **__: object) -> None:
        if str(message) not in seen:
            seen[str(message)] = category
            tell(f"warning: {message}")

    # The exit code rests on these warnings, so PYTHONWARNINGS must not hide them.
    with warnings.catch_warnings(action="always", category=always):
        warnings.showwarning = show
        yield seen
