import json
import re

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from berm import BermError, BermWarning, DataError, brm, model_matrix, read_data
from berm.design.data import load

PLAIN = "y,x,a,l\n1.5,0.1,u,TRUE\n2.5,-2e1,v,FALSE\n4,3,u,FALSE\n"


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        path = tmp_path / "data.csv"
        path.write_bytes(text.encode(encoding))
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace(",", " , "),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", "|"),
        PLAIN.replace("-", "−"),
        PLAIN.replace("\n", ",\n"),
        PLAIN.replace("u", ' "u"  '),
        PLAIN.replace(",", ";").replace(".", ","),
        "sep=;\n" + PLAIN.replace(",", ";").replace(".", ","),
        "Study 1, wave 2\n\n" + PLAIN.replace(",", "\t").replace(".", ","),
        "Results,,,\nExported,2021,,\n,,,\n" + PLAIN,
        "# Sites: a, b, c\n" + PLAIN,
        PLAIN.replace("\n", "\n\n") + ",,,\n",
        PLAIN.replace("u", '"u"').replace("TRUE", "true"),
    ],
)
def test_a_file_gives_the_same_design_as_its_frame(saved, text):
    frame = pd.DataFrame({"y": [1.5, 2.5, 4], "x": [0.1, -20, 3], "a": list("uvu"), "l": [True, False, False]})
    pd.testing.assert_frame_equal(model_matrix("y ~ x + a + l", saved(text)), model_matrix("y ~ x + a + l", frame))


@pytest.mark.parametrize(
    "ids", [("007", "7", "aa", "AA"), ("007", "7", "8"), ("9007199254740992", "9007199254740993"), ("None", "null")]
)
def test_ids_keep_their_spelling(saved, ids):
    path = saved("größe,组别\n" + "".join(f"{i},{name}\n" for i, name in enumerate(ids)))
    assert brm("größe ~ (1 | 组别)", str(path), empty=True).spec.design.groupings[0].levels == ids


def test_empty_and_na_cells_are_missing(saved):
    with pytest.warns(BermWarning, match="rows 4, 5"):
        assert len(model_matrix("y ~ x + a", saved(PLAIN + "1,NA,u,TRUE\n1,2,,TRUE\n"))) == 3


def test_numbers_that_merge_are_refused_as_categories_only(saved):
    path = saved("y,x\n1,1.1\n2,1.10\n3,2\n")
    assert model_matrix("y ~ x", path)["x"].tolist() == [1.1, 1.1, 2]
    for formula in ("y ~ (1 | x)", "y ~ factor(x)"):
        with pytest.raises(DataError, match=re.escape("1.1 and 1.10, which may be one category or two")):
            model_matrix(formula, path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("y,x\n", "no rows"),
        ("1,2\n3,4\n", "Cannot find the header"),
        ("y,x\n1,u,2\n3,v,4\n", "Cannot find the header"),
        ("y\n1,5\n2,5\n", "Cannot find the header"),
        ("Site,Oslo\ny,x\n1,2\n", "skip="),
        ("y,x,a\n1,2,u\n3,5,v\n4,7,Total\n", "'Total', sums up the others"),
        ("y,x\n1,2\n2,1.5\n3,None\n4,5.5\n5,6\n", "'None'"),
        ("Y,X\n1,2\n", "Did you mean 'Y'?"),
        (PLAIN + "1,u,TRUE\n", "Line 5"),
        (PLAIN + "1,5,2,u,TRUE\n", "has 5 cells, but its header has 4"),
        (PLAIN + PLAIN, "repeats the header"),
        (PLAIN + '1,2,"u,TRUE\n', "Cannot read"),
        (PLAIN.replace("0.1", '"0,1"'), "'0,1' in row 1"),
        (PLAIN.replace("0.1", "#DIV/0!"), "'#DIV/0!' in row 1"),
        ("y,x\n1,05\n2,10\n3,15\n", "as.numeric(x), or write factor(x)"),
    ],
)
def test_a_file_that_could_be_misread_is_refused(saved, text, cause):
    with pytest.raises(DataError, match=re.escape(cause)):
        model_matrix("y ~ x", saved(text))


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(DataError, match="no such file"):
        model_matrix("y ~ 1", tmp_path / "absent.csv")


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["größe", "früh", "spät"]),
        ("cp1252", ["réponse", "contrôle", "élevé"]),
        ("gb18030", ["组别", "对照组", "实验组"]),
        ("utf-16", ["größe", "对照组", "spät"]),
        ("utf-8-sig", ["größe", "对照组", "spät"]),
    ],
)
def test_the_encodings_that_excel_writes(saved, encoding, words):
    name, *levels = words
    path = saved(f"y,{name}\r\n" + "".join(f"{i},{level}\r\n" for i, level in enumerate(levels * 5)), encoding)
    assert read_data(path)[name].tolist() == levels * 5


WESTERN = ["Müller", "café", "größe", "ação", "NÃO", "São Paulo", "päivää", "élève", "25 °C", "µg", "it’s", "20\xa0mg"]
CHINESE = ["男", "是 否", "A组", "18岁", "25℃", "≥65", "张喆", "维生素C", "實驗組 對照組", "𠮷田"]


@pytest.mark.parametrize("rows", [3, 600])
@pytest.mark.parametrize(("label", "encoding"), [(w, "cp1252") for w in WESTERN] + [(c, "gb18030") for c in CHINESE])
def test_one_label_outside_ascii_is_not_garbled(saved, label, encoding, rows):
    path = saved(f"y,name\n0,{label}\n" + "".join(f"{i},Smith\n" for i in range(1, rows)), encoding)
    assert read_data(path)["name"][0] == label.replace("\xa0", " ")


@pytest.mark.parametrize(("label", "encoding"), [("AÇÃO", "cp1252"), ("A型", "gb18030"), ("A組", "gb18030")])
def test_text_that_could_be_western_or_chinese_is_refused(saved, label, encoding):
    path = saved(f"y,name\n1,{label}\n2,Smith\n", encoding)
    with pytest.raises(DataError, match=f"'{label}'.*encoding="):
        read_data(path)
    assert read_data(path, encoding=encoding)["name"][0] == label


@pytest.mark.parametrize("sep", [";", "\t"])
def test_a_comma_in_every_name_and_cell_is_no_separator(saved, sep):
    path = saved("time, s;mass, kg\n1,25;70,5\n2,75;81,25\n3,5;64,75\n".replace(";", sep))
    assert read_data(path).to_dict("list") == {"time, s": [1.25, 2.75, 3.5], "mass, kg": [70.5, 81.25, 64.75]}


def test_a_quoted_semicolon_in_every_line_is_no_separator(saved):
    assert read_data(saved('y,"a; b"\n1,"u; v"\n2,"w; x"\n')).to_dict("list") == {"y": [1, 2], "a; b": ["u; v", "w; x"]}


def test_another_encoding_can_be_named(saved):
    path = saved("y,группа\n1,2\n", "cp1251")
    assert read_data(path, encoding="cp1251")["группа"].tolist() == [2]
    with pytest.raises(DataError, match=r"Cannot read .* as utf-8 text.*encoding="):
        read_data(path, encoding="utf-8")


@pytest.mark.parametrize(
    ("text", "x"),
    [
        ("y;x\n1,5;1.234,5\n2;2.345\n", [1234.5, 2345]),
        ("y;x\n1,5;1\u00a0234,5\n2;2\u202f345\n", [1234.5, 2345]),
        ("y;x\n1,5;1,234\n2;2,345\n", [1.234, 2.345]),
        ("y;x\n1.5;1.234\n2;2.345\n", [1.234, 2.345]),
        ("y,x\n1,1.234\n2,2.345\n", [1.234, 2.345]),
        ('y,x\n1,"1,234.5"\n2,7\n', [1234.5, 7]),
    ],
)
def test_the_file_shows_its_decimal_mark(saved, text, x):
    assert model_matrix("y ~ x", saved(text))["x"].tolist() == x


@pytest.mark.parametrize(
    ("text", "decimal", "x"),
    [
        ("y;x\n1,5;1.234\n2;987\n", ",", [1234, 987]),
        ("y;x\n1;1.234\n2;987\n", ".", [1.234, 987]),
        ("y;x\n1;1,234\n2;987\n", ",", [1.234, 987]),
        ("y;x\n1;1.234\n2;2,5\n", ",", [1234, 2.5]),
        ("y;x\n1.5;1.234\n2;2,345\n", ".", [1.234, 2345]),
        ('y,x\n1.5,"1,234"\n2,987\n', ".", [1234, 987]),
        ('y,x\n1,"1,2"\n2,3\n', ",", [1.2, 3]),
    ],
)
def test_an_unclear_decimal_mark_is_refused_on_use_until_it_is_named(saved, text, decimal, x):
    path = saved(text)
    assert len(model_matrix("y ~ 1", path)) == 2
    stored = read_data(path)
    stored.attrs = json.loads(json.dumps(stored.attrs))
    for data in (path, stored):
        with pytest.raises(
            DataError, match=rf"in row 1 .*If it means {x[0]}, use read_data\(path, decimal='{decimal}'"
        ):
            model_matrix("y ~ x", data)
    assert model_matrix("y ~ x", read_data(path, decimal=decimal))["x"].tolist() == x
    stored["x"] = x
    assert model_matrix("y ~ x", stored)["x"].tolist() == x


@pytest.mark.parametrize("cell", ["NA", "N/A", "n/a", "#N/A", "NaN", "NULL", "null", ".", "-", "?", " "])
def test_the_usual_spellings_of_a_missing_number(saved, cell):
    frame = read_data(saved(f"x,l\n1.5,TRUE\n{cell},{cell}\n2,FALSE\n{cell},TRUE\n"))
    assert frame["x"].dropna().tolist() == [1.5, 2]
    assert frame["l"].dropna().tolist() == [True, False, True]


def test_what_may_be_a_label_or_missing_is_settled_by_an_option(saved):
    path = saved("y,a,region,x\n1,u,NA,-99.0\n2,.,EU,1\n3,-,EU,2\n")
    with pytest.raises(DataError, match=r"'\.' in row 2 .* a missing value or a label"):
        model_matrix("y ~ a", path)
    frame = read_data(path, na=[".", -99], text="region")
    assert frame["a"].dropna().tolist() == ["u", "-"]
    assert frame["x"].dropna().tolist() == [1, 2]
    assert frame["region"].tolist() == ["NA", "EU", "EU"]
    assert model_matrix("y ~ a", read_data(path, text=["a"])).shape == (3, 3)


def test_a_no_break_space_makes_no_second_level(saved):
    assert read_data(saved("y,a\n1,low dose\n2,low\u00a0dose\n"))["a"].nunique() == 1


def test_row_names_do_not_hide_the_header(saved):
    assert read_data(saved('"","a"\n"r1","u"\n"r2","v"\n')).to_dict("list") == {
        "unnamed1": ["r1", "r2"],
        "a": ["u", "v"],
    }


def test_skip_and_sep_say_where_the_table_is(saved):
    frame = read_data(saved("Site:Oslo\n\n2019:2020\n1:2\n"), skip=1, sep=":")
    assert frame.to_dict("list") == {"2019": [1], "2020": [2]}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sheet": 1}, "does not apply"),
        ({"sep": ";;"}, "one character"),
        ({"decimal": ";"}, "Unknown decimal mark"),
        ({"decimal": "."}, "Mend the cells"),
        ({"skip": -1}, "whole number"),
        ({"skip": 9}, "empty after line 9"),
        ({"encoding": "morse"}, "Unknown encoding"),
        ({"text": ["X"]}, "Did you mean 'x'"),
    ],
)
def test_a_bad_option_is_refused(saved, options, cause):
    with pytest.raises(BermError, match=cause):
        model_matrix("y ~ x", read_data(saved("y;x\n1;2,5\n"), **options))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=8), st.sampled_from([",.", ";,", "\t,", ";."])
)
def test_numbers_come_back_exactly(tmp_path_factory, values, marks):
    frame = pd.DataFrame({"x": [0.5, *values], "id": "007"})
    frame.to_csv(path := tmp_path_factory.getbasetemp() / "numbers.csv", sep=marks[0], decimal=marks[1], index=False)
    assert read_data(path).to_dict("list") == frame.to_dict("list")


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.sampled_from(["", "y,x\n", "y;x\n", "y\n"]), st.text(",;\t\"\n\r .-+e01234x\0−'#", max_size=30))
def test_any_text_gives_a_table_or_a_berm_error(tmp_path_factory, header, body):
    (path := tmp_path_factory.getbasetemp() / "any.csv").write_bytes((header + body).encode())
    try:
        frame = read_data(path)
    except BermError:
        return
    assert json.loads(json.dumps(frame.attrs)) == frame.attrs


def test_padding_is_removed_only_outside_quotes(saved):
    text = 'Title,"open\ny,a\n1,"u"" ,v"  \n2,"u"",v"\n3, "w" \n'
    assert read_data(saved(text), skip=1)["a"].tolist() == ['u" ,v', 'u",v', "w"]


def test_a_header_may_leave_most_columns_unnamed(saved):
    assert model_matrix("y ~ x", saved("y,,x,,\n1,2,3,4,5\n2,3,4,5,6\n"))["x"].tolist() == [3, 4]


def test_digits_of_any_script_are_numbers(saved):
    assert model_matrix("y ~ x", saved("y,x\n1,１２\n2,٣\n3,4\n"))["x"].tolist() == [12, 3, 4]


def test_skipping_past_the_end_is_refused(saved):
    with pytest.raises(DataError, match="is empty after line"):
        read_data(saved(PLAIN), skip=10**20)


def test_new_rows_keep_the_spelling_of_fitted_labels(saved):
    fitted = pd.DataFrame({"id": ["1.1", "1.10", "pilot"], "x": [1.0, 2, 3]})
    assert load(saved("id,x\n1.10,1.10\n"), fitted).to_dict("list") == {"id": ["1.10"], "x": [1.1]}
