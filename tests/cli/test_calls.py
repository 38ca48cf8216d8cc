import contextlib
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import berm
from berm import bf, prior
from berm_cli.calls import read_contrast, read_family, read_formula, read_priors


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("prior(normal(0, 1))", [prior("normal(0, 1)")]),
        ("prior(normal(-1, 2.5), b, coef = a:b, lb = -3, ub = NA)", [prior("normal(-1, 2.5)", coef="a:b", lb=-3)]),
        ("prior(cauchy(0, 1), class_ = sd, group = `my id`)", [prior("cauchy(0, 1)", "sd", group="my id")]),
        ('set_prior("normal(0, 1)", dpar = "sigma", ub = Inf)', [prior("normal(0, 1)", dpar="sigma", ub=math.inf)]),
        (
            "prior(lkj(2), cor) + prior(normal(0, 1), nlpar = a)",
            [prior("lkj(2)", "cor"), prior("normal(0, 1)", nlpar="a")],
        ),
        (
            "c(prior(lkj(2), cor), prior(normal(0, 1), resp = y))",
            [prior("lkj(2)", "cor"), prior("normal(0, 1)", resp="y")],
        ),
    ],
)
def test_priors(text, expected):
    assert read_priors(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y | se(s) ~ 1", bf("y | se(s) ~ 1")),
        ("bf(y ~ x + (1 | g), sigma ~ x, nu = 4)", bf("y ~ x + (1 | g)", "sigma ~ x", "nu = 4")),
        ("bf(y ~ a * exp(b * x), a + b ~ 1, nl = TRUE)", bf("y ~ a * exp(b * x)", "a + b ~ 1", nl=True)),
        ("bf(mvbind(y, z) ~ x, rescor = FALSE)", bf("mvbind(y, z) ~ x", rescor=False)),
    ],
)
def test_formulas(text, expected):
    formula = read_formula(text)
    assert (str(formula), formula.nl, formula.rescor) == (str(expected), expected.nl, expected.rescor)


@pytest.mark.parametrize("text", ["bernoulli(probit)", 'bernoulli(link = "probit")', "brmsfamily(bernoulli, probit)"])
def test_families(text):
    assert (read_family(text).name, read_family(text).link) == ("bernoulli", "probit")


def test_a_further_link():
    assert [dpar.link for dpar in read_family("gaussian(log, link_sigma = identity)").dpars] == ["identity"]


def test_contrasts_are_matched_by_level():
    assert read_contrast("contr.sum") == "contr.sum"
    assert read_contrast("c(-1/2, 1/2)").to_dict("list") == {"1": [-0.5, 0.5]}
    table = read_contrast("cbind(p = c(a = 1, b = 2, c = 3), q = c(c = 6, a = 4, b = 5))")
    assert table.to_dict() == {"p": {"a": 1, "b": 2, "c": 3}, "q": {"a": 4, "b": 5, "c": 6}}


@pytest.mark.parametrize("text", ["cbind(c(1, 2), c(1, 2, 3))", "c(a = 1, 2)", "c(1/0, 1)", "cbind()", "print(1)"])
def test_bad_contrasts(text):
    with pytest.raises(berm.FormulaError):
        read_contrast(text)


def _call(parts):
    functions = st.sampled_from(["prior", "bf", "c", "cbind", "normal", "gaussian", "brmsfamily", "__import__"])
    keys = st.sampled_from(["", "", "", "class =", "lb =", "nl =", "link =", "link_sigma =", "a ="])
    return st.builds(
        "{}({})".format, functions, st.lists(st.tuples(keys, parts).map(" ".join), max_size=3).map(", ".join)
    )


_ATOMS = st.sampled_from(["y ~ x", "normal(0, 1)", "1", "-1/0", "Inf", "NA", "TRUE", "''", "sd", "log", "a + b"])


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.recursive(_ATOMS, _call, max_leaves=6) | st.text(max_size=12))
def test_any_text_is_read_or_refused(text):
    for read in (read_priors, read_formula, read_family, read_contrast):
        with contextlib.suppress(berm.BermError):
            assert read(text) is not None
