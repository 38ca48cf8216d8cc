"""The mark on a table that a saved fit holds only a part of, so that an error can say where the rest is."""

import pandas as pd

UNSAVED = "berm.unsaved"  # in a frame's attrs, and so in saved files


def mark_as_partial(frame: pd.DataFrame) -> None:
    frame.attrs[UNSAVED] = {"columns": True}


def how_to_supply(frame: pd.DataFrame) -> str:
    """The end of a message about a missing column."""
    if UNSAVED not in frame.attrs:
        return ""
    return (
        " A saved fit holds only the columns that its model uses: "
        "supply the others with berm.load(path, data=...), or save them with keep= (--keep)."
    )
