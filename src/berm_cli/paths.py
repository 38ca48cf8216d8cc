"""Paths among the arguments. An option with one of these types is checked before its command starts."""

import argparse
import os
import tempfile
from collections.abc import Callable, Iterator
from typing import Self


class UsageError(Exception):
    """A mistake of the user's. It is no BermError, so that it can be raised before berm is imported."""


class _Path(str):
    def __new__(cls, text: str) -> Self:
        if not os.path.basename(text):  # as from a shell variable that was never set
            raise argparse.ArgumentTypeError(f"'{text}' is not a file's name")
        return super().__new__(cls, os.path.expanduser(text))


class Input(_Path):
    """A file that a command reads."""


class Output(_Path):
    """A file that a command writes."""


def output_ending(*suffixes: str) -> Callable[[str], Output]:
    def read(text: str) -> Output:
        if os.path.splitext(text)[1].lower() not in suffixes:
            raise argparse.ArgumentTypeError(f"'{text}' must end in {' or '.join(suffixes)}")
        return Output(text)

    return read


def check_paths(args: argparse.Namespace) -> None:
    paths = list(_paths_in(list(vars(args).values())))
    inputs, outputs = ([path for path in paths if isinstance(path, kind)] for kind in (Input, Output))
    for path in inputs:
        _check_readable(path)
    for i, path in enumerate(outputs):
        if any(_is_same(path, other) for other in inputs):
            raise UsageError(f"{path} is an input of this command, so it cannot be an output too.")
        if any(_is_same(path, other) for other in outputs[:i]):
            raise UsageError(f"Two outputs would both be written to {path}.")
        _check_writable(path)


def _paths_in(value: object) -> Iterator[_Path]:
    if isinstance(value, _Path):
        yield value
    elif isinstance(value, list | tuple | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _paths_in(part)


def _is_same(one: str, other: str) -> bool:
    try:
        return os.path.samefile(one, other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)


def _check_readable(path: str) -> None:
    if not os.path.exists(path):
        raise UsageError(f"Cannot read {path}: there is no such file.")
    if os.path.isdir(path):
        raise UsageError(f"Cannot read {path}: it is a folder.")
    if not os.access(path, os.R_OK):
        raise UsageError(f"Cannot read {path}: permission denied.")


def _check_writable(path: str) -> None:
    try:
        os.stat(path)
    except FileNotFoundError:
        pass
    except OSError as error:  # such as a name that is too long
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
    else:
        if not os.path.isfile(path):
            raise UsageError(f"Cannot write {path}: it is a folder or a device.")
        if not os.access(path, os.W_OK):
            raise UsageError(f"Cannot write {path}: it is read-only.")
    folder = os.path.dirname(os.path.realpath(path))
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UsageError(f"Cannot write {path} in {folder}: {error.strerror}.") from None
