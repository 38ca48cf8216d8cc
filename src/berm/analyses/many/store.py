"""The finished fits of a run, in an SQLite file. Each is a transaction, so a kill loses none."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from berm.atomic import as_path
from berm.errors import BermError
from berm.model.posterior import read_seed

_SQLITE = b"SQLite format 3\0"
_APPLICATION = b"berm"  # bytes 68 to 71 of SQLite's header are kept for this
_FORMAT = 1


class Store:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    @property
    def seed(self) -> int:
        """Drawn when the file was made, for runs that state none."""
        return self._connection.execute("SELECT seed FROM run").fetchone()[0]

    def get(self, key: str) -> Any:
        row = self._connection.execute("SELECT result FROM fits WHERE key = ?", (key,)).fetchone()
        try:
            return row and json.loads(row[0])
        except ValueError:
            raise sqlite3.DatabaseError("a result in it is damaged") from None

    def put(self, key: str, result: Any) -> None:
        self._connection.execute("INSERT OR REPLACE INTO fits VALUES (?, ?)", (key, json.dumps(result)))


@contextmanager
def opened(file: str | os.PathLike[str] | None) -> Iterator[Store]:
    """With no file, a temporary store."""
    name = "" if file is None else _checked(file)
    try:
        with closing(sqlite3.connect(name, timeout=60, isolation_level=None)) as connection:
            connection.execute("BEGIN IMMEDIATE")
            if (found := connection.execute("PRAGMA user_version").fetchone()[0]) > _FORMAT:
                raise BermError(f"{name} was written by a newer berm. Upgrade, or choose another file.")
            if not found:
                connection.execute(f"PRAGMA application_id = {int.from_bytes(_APPLICATION)}")
                connection.execute(f"PRAGMA user_version = {_FORMAT}")
                connection.execute("CREATE TABLE fits (key TEXT PRIMARY KEY, result TEXT NOT NULL)")
                connection.execute("CREATE TABLE run (seed INTEGER NOT NULL)")
                connection.execute("INSERT INTO run VALUES (?)", (read_seed(),))
            connection.execute("COMMIT")
            yield Store(connection)
    except sqlite3.Error as error:
        raise BermError(f"Cannot keep the results in {name or 'a temporary file'}: {error}.") from None


def _checked(file: str | os.PathLike[str]) -> str:
    """Reads the header itself, since SQLite may write to a database just by opening it."""
    path = as_path(file).absolute()
    try:
        with path.open("rb") as stream:
            header = stream.read(72)
    except FileNotFoundError:
        header = b""
        if not path.parent.is_dir():
            raise BermError(f"Cannot keep the results in {path}: its folder does not exist.") from None
    except OSError as error:
        raise BermError(f"Cannot keep the results in {path}: {error.strerror}.") from None
    # A kill just after the file was made leaves it empty.
    if header and not (header.startswith(_SQLITE) and header[68:] == _APPLICATION):
        raise BermError(f"{path} does not hold results of fit_many(), so it is left as it is. Choose another file.")
    return str(path)
