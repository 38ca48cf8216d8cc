"""Text files as survey tools, experiment software, R and people write them."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from berm import DataError, model_matrix, read_data
from berm.design.data import load

TABLE = "id,arm,y\ns1,a,3\ns2,b,5\ns3,a,4\ns4,b,9\n"  # sum 21, mean 5.25, sd 2.63


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (path := tmp_path / "data.csv").write_text(text, "utf-8")
        return path

    return save


@pytest.mark.parametrize(
    "extra",
    [
        'Antwort,"How, if at all,\ndid it help?"\n"{""ImportId"":""_recordId""}","{""ImportId"":""QID1""}"\n',
        "Response ID,Did it help?\n",
        "Beantwortungs-ID,Hat es geholfen?\n",
    ],
)
def test_the_further_headers_of_qualtrics_are_no_respondents(saved, extra):
    frame = read_data(saved(f"ResponseId,Q1\n{extra}R_1,4\nR_2,5\n"))
    assert frame.to_dict("list") == {"ResponseId": ["R_1", "R_2"], "Q1": [4, 5]}


def test_a_thin_header_above_text(saved):
    rows = "s1,a,p,q,r,s\ns2,b,t,u,v,w\n"
    assert read_data(saved(f"id,cond,,,,\n{rows}s3,a,t,u,v,w\n"))["id"].tolist() == ["s1", "s2", "s3"]
    with pytest.raises(DataError, match="may be line 1 or line 2"):
        read_data(saved(f"id,cond,,,,\n{rows}"))
    assert read_data(saved(f"id,cond,,,,\n{rows}"), skip=0)["cond"].tolist() == ["a", "b"]
    with pytest.raises(DataError, match="Cannot find the header"):
        read_data(saved(f"id,,,,,\n{rows}s3,a,t,u,v,w\n"))


@pytest.mark.parametrize(
    "days",
    [
        ("2024-03-01", "2024-03-13"),
        ("2024-03-01 00:00:00", "2024-03-13T00:00"),
        ("01/03/2024", "13/03/2024"),
        ("3/1/2024 0:00", "3/13/2024 0:00"),
        ("01.03.2024", "13.03.2024"),
        ("1 Mar 2024", "13 Mar 2024"),
    ],
)
def test_dates_are_dates(saved, days):
    path = saved(f"y,day\n1,{days[0]}\n2,{days[1]}\n")
    assert read_data(path)["day"].tolist() == [pd.Timestamp(2024, 3, 1), pd.Timestamp(2024, 3, 13)]
    with pytest.raises(DataError, match="'day' holds dates or times"):
        model_matrix("y ~ day", path)
    assert model_matrix("y ~ factor(day)", path).shape == (2, 2)
    assert load(path, pd.DataFrame({"day": days}))["day"].tolist() == list(days)


@pytest.mark.parametrize(
    "cells",
    [("01/02/2024", "03/02/2024"), ("1-Mar-24", "2-Mar-24"), ("9:30", "10:15"), ("2024-03-01_09h30.05.123",) * 2],
)
def test_times_with_several_readings_stay_text_but_are_no_predictor(saved, cells):
    path = saved(f"y,when\n1,{cells[0]}\n2,{cells[1]}\n")
    assert read_data(path)["when"].tolist() == list(cells)
    with pytest.raises(DataError, match="'when' holds dates or times as text"):
        model_matrix("y ~ when", path)


@pytest.mark.parametrize(
    "rows",
    [
        "Mean,,5.25\nSD,,2.63\n",
        "M,,5.3\n",
        "SD,,2.6\n",
        "Median,,4.5\n",
        "Total,all,21\nN,all,4\n",
        ",,\n,,21\n",
        ",,\n,,0\n",  # a formula whose result was never computed
        "\nall,both,21\n",
        ",,21\n",
        ",,\nSource: the registry,,\n",
        "Subtotal,,21\ns5,a,7\ns6,b,2\n",
    ],
)
def test_summary_rows_are_refused(saved, rows):
    with pytest.raises(DataError, match=r"Line [67] .* Remove it"):
        read_data(saved(TABLE + rows))


@pytest.mark.parametrize("rows", ["Max,a,9\n", "SD,a,8\n", "s5,,7\n", "\ns5,a,7\n", "s5,Total,8\ns6,Total,21\n"])
def test_observations_that_resemble_summaries_are_kept(saved, rows):
    assert len(read_data(saved(TABLE + rows))) == 4 + len(rows.split())


@pytest.mark.parametrize("text", ["y\tq\n1\t1,3\n2\t2\n3\t4,2\n", "y;q\n1.5;1,3\n2;2\n3;4,2\n"])
def test_a_list_of_answers_is_not_taken_for_a_decimal(saved, text):
    assert read_data(saved(text))["q"].tolist() == ["1,3", "2", "4,2"]
    with pytest.raises(DataError, match="two answers or one number"):
        model_matrix("y ~ q", saved(text))
    assert read_data(saved(text), decimal=",")["q"].tolist() == [1.3, 2, 4.2]


def test_none_is_missing_among_measurements_but_not_among_doses(saved):
    frame = read_data(saved("key.rt,latency,dose\n0.5,0.512,2.5\nNone,None,None\n0.75,0.634,5\n"))
    assert frame["key.rt"].dropna().tolist() == [0.5, 0.75]
    assert frame["latency"].dropna().tolist() == [0.512, 0.634]
    assert frame["dose"].tolist() == ["2.5", "None", "5"]


@pytest.mark.parametrize(
    "text",
    [
        '"y" "a"\n"1" 1.5 "u"\n"2" 2 "v"\n',
        '"y","a"\n"1",1.5,"u"\n"2",2,"v"\n',
        "y a\n1 1.5 u\n2 2 v\n",
        "y\ta\nr1\t1.5\tu\nr2\t2\tv\n",
        "y a\n1.5 u\n2 v\n",
        "  y   a \n1.5   u \n  2   v \n",
    ],
)
def test_tables_as_r_writes_them(saved, text):
    assert read_data(saved(text))[["y", "a"]].to_dict("list") == {"y": [1.5, 2], "a": ["u", "v"]}


@pytest.mark.parametrize(
    "text",
    ["y\ta\n1\tu\t\n2\tv\t\n", "y at\n1 2024-03-01 12:00:00\n2 2024-03-01 13:00:00\n", 'y,a\n1,"u\n2,"v"\n3,w\n'],
)
def test_a_broken_row_does_not_shift_or_swallow_cells(saved, text):
    with pytest.raises(DataError):
        read_data(saved(text))


LABELS = st.sampled_from(["u", "low dose", "a, b", "a;b", "it's", 'say "x"', "a|b", "img\\a.png", "two\nlines"])


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(st.tuples(st.floats(100, 999).map(lambda x: round(x) + 0.25), LABELS), min_size=3, max_size=12),
    st.sampled_from([",.", ";,", ";.", "\t.", "\t,", "|."]),
)
def test_the_separator_is_found_whatever_the_labels_hold(tmp_path_factory, rows, marks):
    frame = pd.DataFrame(rows, columns=["reaction time", "a"]).assign(z=0.25)
    frame.to_csv(path := tmp_path_factory.getbasetemp() / "labels.csv", sep=marks[0], decimal=marks[1], index=False)
    assert read_data(path).to_dict("list") == frame.to_dict("list")


@pytest.mark.parametrize("form", ["({})", "{}-", "${}", "{} €", "[{}]"])
def test_dressed_numbers_are_no_factor(saved, form):
    with pytest.raises(DataError, match="'x' should hold numbers"):
        model_matrix("y ~ x", saved(f"y,x\n1,{form.format('1.25')}\n2,{form.format('2.50')}\n3,0.75\n"))


@pytest.mark.parametrize("cells", [("arm", "low dose", "high dose"), ("my arm", "u", "v")])
def test_one_column_is_not_split_at_its_spaces(saved, cells):
    assert read_data(saved("\n".join(cells))).to_dict("list") == {cells[0]: list(cells[1:])}
