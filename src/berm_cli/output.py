"""A command's result as the text for standard output, or as a file."""

import io
from argparse import Namespace

import pandas as pd

from berm.display.tables.writing import write_table
from berm.errors import choose
from berm_cli.result import Result


def render(result: Result | str | None, args: Namespace) -> str:
    """The text to print. There is none if the table goes to the file of `--output`."""
    if not isinstance(result, Result):
        return result or ""
    asked = getattr(args, "table", None)
    is_for_people = not args.output and args.format in (None, "table")
    if is_for_people and result.page and not asked:
        return f"{result.page()}\n"
    choose("table", name := asked or next(iter(result.tables)), result.tables)
    table = result.tables[name]()
    if is_for_people:
        return f"{_aligned(table)}\n"
    text = io.StringIO()
    write_table(table, args.output or text, args.format)
    return text.getvalue()


def _aligned(table: pd.DataFrame) -> str:
    labelled = table.reset_index(allow_duplicates=True) if any(table.index.names) else table
    with pd.option_context("display.unicode.east_asian_width", True):
        return labelled.to_string(index=False, na_rep="NA", float_format="{:.6g}".format)
