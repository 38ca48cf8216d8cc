import re

import pandas as pd
import pytest

from berm import BermWarning, DataError, brm, model_matrix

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
        (PLAIN.replace(",", ";"), "not comma-separated"),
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


def test_a_missing_file_and_another_encoding_are_refused(saved, tmp_path):
    for path in (tmp_path / "absent.csv", saved("y,größe\n1,2\n", "latin-1")):
        with pytest.raises(DataError, match=r"Cannot read .* UTF-8"):
            model_matrix("y ~ 1", path)
