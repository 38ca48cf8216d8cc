import csv
import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

from berm import BermError
from berm.display.tables.writing import write_table

LABELS = ["=cmd", "+1", "@x", "007", "{=A1}", "-1"]
TABLE = pd.DataFrame(
    {"=est": [-0.1, 1 / 3, np.nan, np.inf, -np.inf, 1e-300], "n": range(6), "ok": True}, pd.Index(LABELS, name="term")
)


def test_json_is_strict_and_keeps_every_digit():
    write_table(TABLE, stream := io.StringIO(), "json")
    rows = json.loads(stream.getvalue(), parse_constant=pytest.fail)
    assert rows[0] == {"term": "=cmd", "=est": -0.1, "n": 0, "ok": True}
    assert [row["=est"] for row in rows] == [-0.1, 1 / 3, None, "Inf", "-Inf", 1e-300]


def test_csv_holds_no_formula():
    write_table(TABLE, stream := io.StringIO(), "csv")
    header, *rows = csv.reader(io.StringIO(stream.getvalue()))
    assert header == ["term", "'=est", "n", "ok"]
    assert [row[0] for row in rows] == ["'=cmd", "'+1", "'@x", "007", "{=A1}", "-1"]
    np.testing.assert_array_equal([float(row[1] or "nan") for row in rows], TABLE["=est"])


def test_a_workbook_keeps_labels_as_text_and_numbers_as_numbers(tmp_path):
    write_table(TABLE, path := tmp_path / "table.xlsx")
    labels, estimates, counts, _ = openpyxl.load_workbook(path).active.columns
    assert [(cell.value, cell.data_type) for cell in labels] == [(text, "s") for text in ("term", *LABELS)]
    assert [cell.value for cell in estimates] == ["=est", -0.1, 1 / 3, None, "Inf", "-Inf", 1e-300]
    assert [cell.value for cell in counts[1:]] == list(range(6))


def test_row_numbers_are_left_out_and_repeated_names_kept_apart():
    frame = pd.DataFrame([[("a", "b"), 1, 2]], index=[7], columns=["terms", "x", "x"])
    write_table(frame, stream := io.BytesIO(), "json")
    assert json.loads(stream.getvalue()) == [{"terms": "a, b", "x": 1, "x.1": 2}]


def test_a_table_that_cannot_be_written_is_refused(tmp_path):
    for target, format, cause in [
        (tmp_path / "t.doc", None, "Unknown table format"),
        (tmp_path / "absent" / "t.csv", None, "Cannot write"),
        (io.StringIO(), "xlsx", "file name"),
    ]:
        with pytest.raises(BermError, match=cause):
            write_table(TABLE, target, format)
