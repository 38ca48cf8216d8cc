import datetime
import json

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest

from berm import BermWarning, DataError, model_matrix, read_data
from berm.design.data import load, read_value

COLUMNS = {
    "y": [1.5, 2.25, -4.0, 0.1, 3.0],
    "größe": [1.234, 2.0, 3.125, 8.0, 1.0],
    "dose": ["None", "low", "None", "high", "low"],
    "id": ["007", "7", "7", "007", "8"],
}
FRAME = pd.DataFrame(COLUMNS)
ROWS = [list(COLUMNS), *FRAME.to_numpy().tolist()]
FORMULA = "y ~ größe + dose + factor(id)"


def assert_same_design(data):
    pd.testing.assert_frame_equal(model_matrix(FORMULA, data), model_matrix(FORMULA, FRAME))


def workbook(folder, merge=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        if merge:
            sheet.merge_cells(merge)
    book.save(path := folder / "data.XLSX")
    return path


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table, pa.record_batch])
def test_frames_of_other_libraries(make):
    assert_same_design(make(COLUMNS))


@pytest.mark.parametrize(("name", "write"), [("d.parquet", pd.DataFrame.to_parquet), ("d.sav", pyreadstat.write_sav)])
def test_typed_files(tmp_path, name, write):
    write(FRAME, str(tmp_path / name))
    assert_same_design(tmp_path / name)


def test_polars_categories_sort_as_text_and_enums_keep_their_order(tmp_path):
    frame = pl.DataFrame(COLUMNS).with_columns(
        pl.col("dose").cast(pl.Categorical), rank=pl.col("dose").cast(pl.Enum(["None", "low", "high"]))
    )
    frame.write_parquet(path := tmp_path / "d.parquet")
    for data in (frame, path):
        assert_same_design(data)
        assert load(data)["rank"].dtype == pd.CategoricalDtype(["None", "low", "high"], ordered=True)


def test_long_ids_stay_distinct_beside_a_missing_one():
    assert load(pl.DataFrame({"id": [2**53, 2**53 + 1, None]}))["id"].nunique() == 2


@pytest.mark.parametrize(("call", "names"), [("factor", ["2", "3"]), ("ordered", [".L", ".Q"])])
def test_parquet_keeps_the_index_but_cannot_say_how_numbered_categories_were_ordered(tmp_path, call, names):
    frame = FRAME.assign(cond=pd.Categorical([1, 2, 3, 1, 2], [3, 1, 2], call == "ordered")).set_index("id")
    frame.to_parquet(path := tmp_path / "d.parquet")
    with pytest.raises(DataError, match=rf"does not keep the order.*write {call}\(cond\)"):
        model_matrix("y ~ cond", path)
    assert list(model_matrix(f"y ~ {call}(cond) + (1 | cond)", path))[1:] == [f"{call}cond{name}" for name in names]
    mended = read_data(path).astype({"cond": frame["cond"].dtype})
    assert model_matrix("y ~ cond", mended).equals(model_matrix("y ~ cond", frame.reset_index()))
    assert read_value(load(path, frame)["cond"]).tolist() == [1, 2, 3, 1, 2]
    assert load(path)["id"].tolist() == COLUMNS["id"]


@pytest.mark.parametrize(
    ("data", "cause"), [(pl.LazyFrame(COLUMNS), "collect"), (pl.Series([1]), "as a table"), (FRAME["y"], "not Series")]
)
def test_what_is_no_table_is_refused(data, cause):
    with pytest.raises(DataError, match=cause):
        load(data)


def test_a_loaded_frame_has_only_attrs_that_json_can_hold():
    frame = FRAME.copy()
    frame.attrs["when"] = datetime.date(2020, 1, 1)
    assert json.dumps(load(frame).attrs) == "{}"


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods", "parquet", "sav", "dta", "sas7bdat", "rds", "json", "csv.gz"])
def test_a_damaged_file_is_refused(tmp_path, suffix):
    (path := tmp_path / f"d.{suffix}").write_text("y,x\n1,2\n")
    with pytest.raises(DataError, match="Cannot read"):
        load(path)


def test_a_sheet_with_a_title_margins_and_notes_beside_it(tmp_path):
    rows = [[], [None, "Study 1"], [], *([None, *row] for row in ROWS[:3]), [], *([None, *row] for row in ROWS[3:])]
    path = workbook(tmp_path, notes=[["Exported"], ["yesterday"]], data=rows)
    assert_same_design(path)
    assert_same_design(read_data(path, skip=3))


def test_one_of_several_tables_must_be_chosen(tmp_path):
    path = workbook(tmp_path, pilot=ROWS[:3], main=ROWS)
    with pytest.raises(DataError, match=r"several sheets: 'pilot', 'main'.*sheet="):
        load(path)
    for sheet in ("main", 2, "2"):
        assert_same_design(read_data(path, sheet=sheet))
    with pytest.raises(DataError, match="Did you mean 'main'"):
        read_data(path, sheet="Main")


def test_a_decimal_comma_applies_to_typed_text_and_not_to_stored_numbers(tmp_path):
    path = workbook(tmp_path, data=[["y", "x"], [1, 1.234], [2, "2,5"], [3, "1.234"], [4, "n/a"]])
    np.testing.assert_array_equal(read_data(path, decimal=",")["x"], [1.234, 2.5, 1234, np.nan])


def test_error_cells_are_named_and_dates_are_no_factor(tmp_path):
    day = datetime.date(2020, 1, 2)
    path = workbook(tmp_path, data=[["y", "x", "day"], [1, 1.5, day], [2, "#DIV/0!", None], [3, 2.5, day]])
    with pytest.raises(DataError, match="'#DIV/0!' in row 2"):
        model_matrix("y ~ x", path)
    assert load(path)["day"].dropna().tolist() == [pd.Timestamp(day)] * 2


def test_a_cell_merged_downwards_fills_its_rows(tmp_path):
    path = workbook(tmp_path, "B3:B4", data=[[], [None, "a", "y"], [None, "u", 1], [None, None, 2], [None, "v", 3]])
    assert load(path)["a"].tolist() == ["u", "u", "v"]


@pytest.fixture
def survey(tmp_path):
    codes = [1.0, 2, 3, 1, 2]
    frame = pd.DataFrame({"y": COLUMNS["y"], "age": [20.0, 30, 99, 45, 50]})
    ranks = {1: "low", 2: "mid", 3: "high"}
    pyreadstat.write_sav(
        frame.assign(arm=codes, rank=codes, score=codes, ends=codes, twins=codes),
        str(path := tmp_path / "d.sav"),
        variable_value_labels={
            **dict.fromkeys(("arm", "rank", "score"), ranks),
            "age": {99: "refused"},
            "ends": {1: "never", 3: "always"},
            "twins": {1: "a", 2: "b", 3: "b"},
        },
        variable_measure={"arm": "nominal", "rank": "ordinal", "score": "scale", "age": "scale"},
        missing_ranges={"age": [99]},
    )
    return path


def test_spss_labels_are_levels_in_the_order_of_their_codes(survey):
    assert list(model_matrix("y ~ arm", survey)) == ["Intercept", "armmid", "armhigh"]
    assert list(model_matrix("y ~ rank", survey)) == ["Intercept", "rank.L", "rank.Q"]
    assert list(load(survey)["twins"].cat.categories) == ["a", "b (2)", "b (3)"]


def test_spss_missing_codes_are_missing(survey):
    with pytest.warns(BermWarning, match="row 3"):
        assert model_matrix("y ~ age", survey)["age"].tolist() == [20, 30, 45, 50]
    assert read_data(survey, na="high")["arm"].isna().tolist() == [False, False, True, False, False]


@pytest.mark.parametrize("name", ["score", "ends"])
def test_spss_labels_on_a_measurement_need_a_choice(survey, name):
    with pytest.raises(DataError, match=r"value labels .*codes=.*labels="):
        model_matrix(f"y ~ {name}", survey)
    assert model_matrix(f"y ~ {name}", read_data(survey, codes=[name]))[name].tolist() == [1, 2, 3, 1, 2]
    assert model_matrix(f"y ~ {name}", read_data(survey, labels=[name])).shape == (5, 3)
