import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from text_strategies import ANY_TEXT, EXPRESSIONS

from berm import BermError, FormulaError
from berm.formula.arithmetic import constant
from berm.formula.parser import parse
from berm.formula.syntax import Binary, Name, Number

SEEDED = settings(max_examples=200, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-2^2", -4),
        ("2^3^2", 512),
        ("2^-1", 0.5),
        ("2**3", 8),
        ("1 - 2 - 3", -4),
        ("12 / 2 / 3", 2),
        ("2 * 7 %% 4", 6),
        ("-7 %% 3", 2),
        ("-7 %/% 2", -4),
        ("!1 == 2", 1),
        ("1 | 0 & 0", 1),
        (".5e1 + 2L", 7),
        ("log(base = 2, 8)", 3),
        ("round(0.15, 1) + round(2.5)", 2.1),
    ],
)
def test_arithmetic_follows_r(text, value):
    assert constant(parse(text)) == pytest.approx(value)


@pytest.mark.parametrize(
    ("text", "place"), [("y ~ x +", 7), ("y ~ (x", 6), ("y ~ x z", 6), ("y ~ x $ z", 6), ("y ~ `x", 4), ("y ~ x)", 5)]
)
def test_a_syntax_error_points_at_its_place(text, place):
    with pytest.raises(FormulaError) as error:
        parse(text)
    assert str(error.value).splitlines()[-2:] == ["    " + text, "    " + " " * place + "^"]


@pytest.mark.parametrize("name", ["a.b", ".x", "größe", "组别", "उम्र", "`my var`", "`2nd`", "`TRUE`"])
def test_names_are_read_whole(name):
    assert parse(f" {name}\n") == Name(name.strip("`"))
    assert str(parse(name)) == name


def test_known_names_are_read_whatever_signs_they_hold():
    assert parse("x<5 < 2", names=["x", "x<5"]) == Binary("<", Name("x<5"), Number(2))


@pytest.mark.parametrize("text", ["(" * 5000 + "x", "-" * 5000 + "x", "x-" * 5000 + "x", "f(" * 5000, "x^" * 5000])
def test_deep_nesting_is_refused_before_the_stack_overflows(text):
    with pytest.raises(FormulaError, match="more than 200"):
        parse(text)


def test_python_code_is_not_run(tmp_path):
    with pytest.raises(FormulaError, match=re.escape("Unknown function open()")):
        constant(parse(f"open('{tmp_path / 'made'}', 'w')"))
    assert not list(tmp_path.iterdir())


@SEEDED
@given(ANY_TEXT)
def test_any_text_is_refused_or_round_trips(text):
    try:
        tree = parse(text)
    except BermError:
        return
    assert str(parse(str(tree))) == str(tree)


@SEEDED
@given(EXPRESSIONS)
def test_a_tree_survives_printing(text):
    assert parse(str(parse(text))) == parse(text)


@SEEDED
@given(st.floats(0, 1e300, allow_subnormal=False).map(abs))
def test_numbers_keep_15_digits(value):
    assert parse(str(Number(value))).value == pytest.approx(value, rel=1e-14, abs=0)
