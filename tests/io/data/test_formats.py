"""Files of other programs. Those in samples/ were written by R, with samples/make.R."""

import bz2
import datetime
import gzip
import json
import lzma
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest

from berm import BermWarning, DataError, model_matrix, read_data
from berm.design.data import load

SAMPLES = Path(__file__).parent / "samples"
TRIALS = {
    "y": [1.5, 2.25, None, 4],
    "n": [1, None, 3, 4],
    "dose": ["low", "high", None, "low"],
    "word": ["größe", None, 'say "x" now', "b"],
    "ok": [True, None, False, True],
}
HOUR = pd.Timedelta(hours=1)


def cells(frame):
    return {name: [None if pd.isna(cell) else cell for cell in series] for name, series in frame.items()}


@pytest.mark.parametrize("name", ["trials.rds", "one.RData", "trials.txt"])
def test_a_data_frame_from_r(name):
    assert cells(read_data(SAMPLES / name)[list(TRIALS)]) == TRIALS


def test_the_classes_of_r_columns():
    frame = read_data(SAMPLES / "trials.rds")
    assert frame["dose"].dtype == pd.CategoricalDtype(["low", "high"])
    assert frame["rank"].dtype == pd.CategoricalDtype(["10", "2", "-1"], ordered=True)
    assert frame["arm"].cat.categories.tolist() == ["placebo", "drug"]
    assert frame["day"][0] == pd.Timestamp("2024-03-01")
    assert frame["at"][3] == pd.Timestamp("2024-03-01 13:00", tz="UTC")
    assert cells(frame[["took", "z", "arm", "age", "id"]]) == {
        "took": [HOUR, 30 * HOUR, None, 2 * HOUR],
        "z": [-0.5, -0.5, -0.5, 1.5],
        "arm": ["drug", "placebo", "placebo", "drug"],
        "age": [20, None, 30, 40],
        "id": [2**53 + 1, 2**53, None, 1],
    }


def test_one_of_several_r_frames_must_be_chosen():
    with pytest.raises(DataError, match="several data frames: 'trials', 'named'"):
        read_data(SAMPLES / "two.RData")
    assert cells(read_data(SAMPLES / "two.RData", sheet="named")) == {"unnamed1": ["a", "b"], "x": [1, 2]}
    with pytest.raises(DataError, match="holds no data frame"):
        read_data(SAMPLES / "list.rds")


def test_stata_and_sas():
    frame = read_data(SAMPLES / "trials.dta")
    assert cells(frame) == {name: TRIALS[name] for name in ("y", "n", "dose")}
    with pytest.warns(BermWarning, match="rows 2, 3"):
        assert model_matrix("y ~ n", frame)["n"].tolist() == [1, 4]
    assert frame["dose"].cat.categories.tolist() == ["low", "high"]
    sas = cells(read_data(SAMPLES / "trials.sas7bdat"))
    assert sas == {"y": TRIALS["y"], "took": [HOUR / 60, 30 * HOUR, None, HOUR / 720]}


@pytest.mark.parametrize("form", ["TIME8", "DTIME12", "TIME11.2"])
def test_spss_durations_pass_24_hours(tmp_path, form):
    frame = pd.DataFrame({"took": [3600.0, 108_000]})
    pyreadstat.write_sav(frame, str(path := tmp_path / "d.sav"), variable_format={"took": form})
    assert read_data(path)["took"].tolist() == [HOUR, 30 * HOUR]


def test_times_and_durations_in_a_workbook_are_no_factor(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["y", "clock", "took", "day"])
    book.active.append([1, datetime.time(9, 30), datetime.timedelta(hours=30), datetime.datetime(2024, 3, 1, 12)])
    book.active.append([2, datetime.time(10), datetime.time(2), datetime.date(2024, 3, 2)])
    book.active.append([3, "NA", None, "n/a"])
    book.save(path := tmp_path / "d.xlsx")
    assert cells(read_data(path).iloc[:, 1:]) == {
        "clock": [9.5 * HOUR, 10 * HOUR, None],
        "took": [30 * HOUR, 2 * HOUR, None],
        "day": [pd.Timestamp("2024-03-01 12:00"), pd.Timestamp("2024-03-02"), None],
    }
    with pytest.raises(DataError, match="'took' holds dates or times"):
        model_matrix("y ~ took", path)


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_text(tmp_path, suffix, module):
    (path := tmp_path / f"d.csv.{suffix}").write_bytes(module.compress(b"y,x\n1,2\n"))
    assert cells(read_data(path)) == {"y": [1], "x": [2]}


RECORDS = [{"id": 2**60 + 1, "rt": None}, {"id": 2**60, "rt": 512, "response": {"Q0": "yes"}}, {"rt": "498.5"}]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("d.json", json.dumps(RECORDS, indent=1)),
        ("d.json", json.dumps({"version": 7, "trials": RECORDS})),
        ("d.jsonl", "\n".join(map(json.dumps, RECORDS))),
    ],
)
def test_json_trials(tmp_path, name, text):
    (path := tmp_path / name).write_text(text)
    assert cells(read_data(path)) == {
        "id": [str(2**60 + 1), str(2**60), None],
        "rt": [None, 512, 498.5],
        "response.Q0": [None, "yes", None],
    }


def test_json_columns(tmp_path):
    for text in (json.dumps(TRIALS), pd.DataFrame(TRIALS).to_json()):
        (path := tmp_path / "d.json").write_text(text)
        assert cells(read_data(path)) == TRIALS


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("d.omv", b"PK\x03\x04\xff", "is a jamovi file"),
        ("d.jasp", b"PK\x03\x04\xff", "is a JASP file"),
        ("d.xml", b"<a/>", "is XML"),
        ("d.txt", b'<?xml version="1.0"?>\n<a/>', "is XML"),
        ("d.csv", b"PK\x03\x04\xff", "is a workbook or an archive"),
        ("d.sav.gz", b"", "Unpack it"),
        ("d.json", b"[1, 2]", "holds no table"),
    ],
)
def test_what_is_not_read_is_named(tmp_path, name, content, cause):
    (path := tmp_path / name).write_bytes(content)
    with pytest.raises(DataError, match=cause):
        read_data(path)


DOSES = pd.Categorical(["low", "high", "mid", "low"], ["low", "mid", "high"], ordered=True)
Y = [1.0, 2, 4, 3]


@pytest.mark.parametrize(
    "data",
    [
        {"y": pl.Series(Y), "dose": pl.Series(list(DOSES), dtype=pl.Enum(list(DOSES.categories)))},
        {"y": pa.array(Y), "dose": pa.array(DOSES)},
        pa.table({"y": Y, "dose": pa.array(DOSES)}).to_pandas(types_mapper=pd.ArrowDtype).set_axis([9, 8, 7, 6]),
        {"y": Y, "dose": DOSES.rename_categories(DOSES.categories.astype(pd.ArrowDtype(pa.string())))},
    ],
)
def test_categories_of_other_libraries_keep_their_order(data):
    assert model_matrix("y ~ dose", load(data)).equals(model_matrix("y ~ dose", {"y": Y, "dose": DOSES}))


@pytest.mark.parametrize(
    "x",
    [
        pd.arrays.FloatingArray(np.array([1, np.nan, 2, 5]), np.zeros(4, bool)),
        pd.arrays.ArrowExtensionArray(pa.array([1, np.nan, 2, 5])),
    ],
)
def test_nan_in_a_nullable_float_is_missing(x):
    with pytest.warns(BermWarning, match="row 2"):
        assert model_matrix("y ~ x", pd.DataFrame({"y": Y, "x": x}))["x"].tolist() == [1, 2, 5]
