"""JSON with an object for each row, as jsPsych and lab.js write it, or with an array for each column."""

import json

import numpy as np
import pandas as pd

from berm.errors import DataError
from berm.io.data.grid import Grid, cells_of, column_names


def read_records(source: str, content: str, one_a_line: bool) -> Grid:
    try:
        parsed = (
            [json.loads(line) for line in content.split("\n") if line.strip()] if one_a_line else json.loads(content)
        )
    except (ValueError, RecursionError) as error:
        raise DataError(f"Cannot read {source} as JSON: {error}.") from None
    if isinstance(parsed, dict) and len(inner := list(filter(_are_records, parsed.values()))) == 1:
        parsed = inner[0]  # such as {"trials": [...]}
    if _are_records(parsed):
        rows = list(map(_flat, parsed))
        parsed = {name: [row.get(name) for row in rows] for name in dict.fromkeys(key for row in rows for key in row)}
    elif isinstance(parsed, dict) and all(isinstance(column, dict) for column in parsed.values()):
        parsed = pd.DataFrame(parsed, dtype=object).to_dict("list")  # as pandas writes a frame
    columns = list(parsed.values()) if isinstance(parsed, dict) else []
    if not all(isinstance(column, list) for column in columns) or len(set(map(len, columns))) != 1:
        raise DataError(f"{source} holds no table: neither one array of objects, nor an object of equal arrays.")
    cells = [cells_of(["" if cell is None else cell for cell in column]) for column in columns]
    return Grid(source, column_names(list(parsed)), cells, np.arange(len(columns[0])) + 1)


def _are_records(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)


def _flat(record: dict[str, object], prefix: str = "") -> dict[str, object]:
    """`pd.json_normalize` would make floats of long ids beside a missing one."""
    flat: dict[str, object] = {}
    for key, value in record.items():
        flat |= _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat
