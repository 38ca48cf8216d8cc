"""`type="response"`: means against closed forms and R's emmeans, and their contrasts as ratios."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_fits import made_fit, rows
from scipy import special

from berm import UnsupportedError, bf, brmsfamily, emmeans

REFERENCE = json.loads((Path(__file__).parents[1] / "reference" / "response_scales.json").read_text())
CALLS = {
    "means": lambda means: means,
    "eff": lambda means: means.contrast(),
    "pairwise": lambda means: means.contrast("pairwise"),
    "poly": lambda means: means.contrast("poly"),
    "interaction": lambda means: means.contrast(interaction="consec", by=[]),
    "custom": lambda means: means.contrast({"first": [1, -0.5, -0.5]}),
    "sum": lambda means: means.contrast({"sum": [1, 1, 0]}),
    "twice": lambda means: means.contrast("consec").contrast("pairwise"),
}


def with_reference_draws(left, **options):
    names = ["b_Intercept", "b_fb", "b_fc", "b_gq", "b_fb:gq", "b_fc:gq"]
    values = dict(zip(names, np.transpose(REFERENCE["draws"]), strict=True))
    formula = bf(f"{left} ~ 0 + Intercept + f * g")
    return made_fit(formula, REFERENCE["data"], values, chains=1, draws=40, **options)


def assert_same_table(table, expected):
    pd.testing.assert_frame_equal(table, pd.DataFrame(expected), check_dtype=False, rtol=0, atol=1e-6)


@pytest.mark.parametrize("left", REFERENCE["transforms"])
def test_a_transformed_response_has_the_tables_of_emmeans(left):
    means = emmeans(with_reference_draws(left), "f", by="g", type="response")
    for case, expected in REFERENCE["transforms"][left].items():
        assert_same_table(CALLS[case](means).estimates, expected)


@pytest.mark.parametrize("link", REFERENCE["links"])
def test_a_link_has_the_tables_of_emmeans(link):
    means = emmeans(with_reference_draws("y", family=brmsfamily("Beta", link)), "f", by="g", type="response")
    for case, expected in REFERENCE["links"][link].items():
        assert_same_table(CALLS[case](means).estimates, expected)


@pytest.mark.parametrize("weights", REFERENCE["repeated"])
def test_a_frequency_table_has_the_means_that_emmeans_gives_its_repeated_rows(weights):
    means = emmeans(with_reference_draws("y | weights(n)"), "f", weights=weights)
    assert_same_table(means.estimates, REFERENCE["repeated"][weights])


Y = rows().y


@pytest.mark.parametrize(
    ("left", "transform"),
    [
        ("log(1 + y)", np.log1p),
        ("log1p(y)", np.log1p),
        ("log(y + c)", lambda y: np.log(y + 2)),
        ("log(y - min(y) + 1)", lambda y: np.log(y - Y.min() + 1)),
        ("log(max(y) + 1 - y)", lambda y: np.log(Y.max() + 1 - y)),
        ("log(base = 3, y / 1000)", lambda y: np.log(y / 1000) / np.log(3)),
        ("log10(2 * y + 0.5)", lambda y: np.log10(2 * y + 0.5)),
        ("I(100 * log(y))", lambda y: 100 * np.log(y)),
        ("I(-log(y))", lambda y: -np.log(y)),
        ("scale(y)", lambda y: (y - Y.mean()) / Y.std()),
        ("scale(log(y))", lambda y: (np.log(y) - np.log(Y).mean()) / np.log(Y).std()),
        ("I(1000 / y)", lambda y: 1000 / y),
        ("I((y^0.3 - 1) / 0.3)", lambda y: special.boxcox(y, 0.3)),
        ("qlogis(y / 100)", lambda y: special.logit(y / 100)),
        ("qnorm(y / 100)", lambda y: special.ndtri(y / 100)),
        ("atanh(y / 100)", lambda y: np.arctanh(y / 100)),
        ("asinh(exp(y))", lambda y: np.arcsinh(np.exp(y))),
    ],
)
def test_transforming_the_means_again_gives_the_linear_predictor(left, transform):
    fit = made_fit(f"{left} ~ f", rows().assign(c=2), {"b_fhi": 0.1, "b_flo": 0.1})
    np.testing.assert_allclose(transform(emmeans(fit, "f", type="response").samples), emmeans(fit, "f").samples)


@pytest.mark.parametrize(
    ("left", "family"),
    [
        ("y", "lognormal"),
        ("I(y / 1000)", "lognormal"),
        ("sqrt(y)", "Gamma"),
        ("scale(log(y))", "gaussian"),
        ("log(y / s)", "gaussian"),
        ("I(-log(1 / y, 3))", "student"),
        ("round(y)", "poisson"),
    ],
)
def test_a_ratio_is_one_mean_over_another_in_each_draw(left, family):
    means = emmeans(
        made_fit(f"{left} ~ f", rows(), family=brmsfamily(family, "log" if family == "Gamma" else None)),
        "f",
        type="response",
    )
    ratios = means.contrast("pairwise")
    np.testing.assert_allclose(ratios.samples["hi / lo"], means.samples["hi"] / means.samples["lo"])
    assert "ratio" in ratios.estimates and "ratios of" in repr(ratios)


def test_a_rate_stays_a_rate_though_its_denominator_is_constant():
    fit = made_fit("log(y / n) ~ f", rows().assign(n=20))
    np.testing.assert_allclose(emmeans(fit, "f", type="response").samples, np.exp(emmeans(fit, "f").samples))


@pytest.mark.parametrize("left", ["scale(y)", "I((5 - y) / 1000)", "I(y + 1)"])
def test_after_a_change_of_units_a_contrast_is_in_those_of_the_means(left):
    means = emmeans(made_fit(f"{left} ~ f", rows()), "f", type="response")
    np.testing.assert_allclose(means.contrast("pairwise").samples["hi - lo"], means.samples["hi"] - means.samples["lo"])


def test_a_shift_leaves_no_ratio():
    fit = made_fit("y ~ f", rows(), family="shifted_lognormal")
    pairs = emmeans(fit, "f", type="response").contrast("pairwise")
    np.testing.assert_allclose(pairs.samples, emmeans(fit, "f").contrast("pairwise").samples)
    assert "estimate" in pairs.estimates and "no ratio form" in repr(pairs)


@pytest.mark.parametrize("left", ["abs(y)", "log(abs(y) + 1)", "I((y - 2)^2)", "I(log(y) - log(s))", "I(1 / (y - 2))"])
def test_a_transform_that_cannot_be_undone_is_refused(left):
    with pytest.raises(UnsupportedError, match="cannot undo"):
        emmeans(made_fit(f"{left} ~ f", rows()), "f", type="response")


def test_a_mean_that_no_response_could_give_is_refused():
    means = emmeans(made_fit("I(-1 / y) ~ f", rows()), "f", type="response")
    with pytest.raises(UnsupportedError, match="no finite value"):
        print(means.estimates)
