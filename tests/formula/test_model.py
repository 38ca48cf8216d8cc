import re

import pytest
from hypothesis import given, settings
from text_strategies import ANY_TEXT

from berm import BermError, BermWarning, FormulaError, UnsupportedError, bf


def test_space_around_a_formula_does_no_harm():
    assert bf("\n  y ~ x +\n  (1 | g) \t") == bf("y~x+(1|g)") == bf(bf("y~x+(1|g)"))


@pytest.mark.parametrize(
    ("formula", "named"),
    [
        ("y | weights(w) ~ x", "weights()"),
        ("y | se(s) + cens(c) ~ x", "cens()"),
        ("y | resp_trunc(lb = 0) ~ x", "trunc()"),
        ("y ~ x + offset(z)", "offset()"),
        ("y ~ s(x)", "s()"),
        ("y ~ a * mo(x)", "mo()"),
        ("y ~ (1 | gr(g, by = a))", "gr()"),
        ("y ~ (x | p | g)", "with an ID"),
        ("mvbind(y, z) ~ x", "mvbind()"),
        ("y ~ .", "'.'"),
    ],
)
def test_missing_brms_syntax_is_refused_by_name(formula, named):
    with pytest.raises(UnsupportedError, match=re.escape(named)):
        bf(formula)


@pytest.mark.parametrize("arguments", [{"nl": True}, {"rescor": False}])
def test_missing_kinds_of_model_are_refused(arguments):
    with pytest.raises(UnsupportedError, match=next(iter(arguments))):
        bf("y ~ x", **arguments)
    with pytest.raises(UnsupportedError, match="sigma ~ x"):
        bf("y ~ x", "sigma ~ x")


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("~ x", "needs a response"),
        ("y ~ x ~ z", "Unexpected '~'"),
        ("y ~ x + 1 | g", "needs parentheses"),
        ("y ~ x:(1 | g)", "part of an interaction"),
        ("y ~ (0 | g)", "no effects"),
        ("y ~ (1 | factor(g))", "cannot define groups"),
        ("y ~ x / 10", "I()"),
        ("y ~ x > 0", "I(x > 0)"),
        ("y ~ y + x", "both the response and a predictor"),
        ("y ~ Intercept + x", "reserved"),
        ("y | s ~ x", "se(s)"),
        ("y | se(s) + se(t) ~ x", "one response term"),
        ("y | se(s, sigma = 2) ~ x", "TRUE or FALSE"),
        (None, "Expected text"),
    ],
)
def test_a_wrong_formula_names_the_cause(formula, cause):
    with pytest.raises(FormulaError, match=re.escape(cause)):
        bf(formula)


def test_a_power_of_one_term_is_that_term_with_a_warning():
    with pytest.warns(BermWarning, match=re.escape("write I(x^2)")):
        assert bf("y ~ x + x^2").population == bf("y ~ x").population


@pytest.mark.filterwarnings("ignore::berm.BermWarning")
@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(ANY_TEXT)
def test_any_text_is_refused_or_round_trips(text):
    for source in (text, f"y ~ {text}", f"{text} ~ x", f"y | {text} ~ x", f"y ~ (1 | {text})"):
        try:
            formula = bf(source)
        except BermError:
            continue
        assert bf(str(formula)) == formula
