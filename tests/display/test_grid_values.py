"""Where `emmeans`, `emtrends` and `conditional_effects` hold the predictors: under `weights()`, and under `mo()`."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_fits import made_fit, rows

from berm import conditional_effects, emmeans, emtrends, posterior_epred, prior, rope

DATA = rows().assign(step=np.resize([1, 2, 3, 4, 4, 5, 5, 5], 24))
PRIOR = prior("normal(0, 1)")


def table_and_repeated_rows(terms, counts):
    """Fits with the same draws."""
    table = DATA.assign(n=counts)
    pairs = (("y | weights(n)", table), ("y", table.loc[table.index.repeat(counts)]))
    return [made_fit(f"{left} ~ 0 + Intercept + {terms}", data, prior=PRIOR, draws=10) for left, data in pairs]


@settings(max_examples=5, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 30), min_size=8, max_size=8), st.lists(st.integers(0, 9), min_size=16, max_size=16))
def test_a_frequency_table_gives_what_its_repeated_rows_give(first, rest):
    fits = table_and_repeated_rows("f * g + x * g + s + mo(step)", first + rest)
    calls = [lambda fit, w=w: emmeans(fit, "f", weights=w).estimates for w in ("equal", "proportional", "outer")]
    calls += [
        lambda fit: emmeans(fit, "g", weights="cells").estimates,
        lambda fit: emtrends(fit, "f", var="x", weights="proportional").estimates,
        lambda fit: conditional_effects(fit, "f")["f"],
        lambda fit: conditional_effects(fit, "x:s", resolution=3)["x:s"],
        lambda fit: conditional_effects(fit, "x", int_conditions={"x": np.median})["x"],
        rope,
    ]
    for call in calls:
        pd.testing.assert_frame_equal(*map(call, fits))


@pytest.mark.parametrize("family", ["gaussian", "cumulative"])
def test_a_cell_with_a_count_of_zero_is_empty(family):
    data = DATA.assign(n=np.where((DATA.f == "lo") & (DATA.g == "c"), 0, 3))
    fit = made_fit("step | weights(n) ~ f * g", data, prior=PRIOR, family=family)
    assert list(emmeans(fit, "g").contrast("pairwise").estimates["estimate"].isna()) == [False, True, True]
    assert emmeans(fit, "f", weights="flat").contrast("pairwise").estimates["estimate"].notna().all()
    effects = conditional_effects(fit, "f:g", categorical=False)["f:g"]
    assert list(effects["estimate__"].isna()) == [False] * 5 + [True]


def test_a_level_with_a_count_of_zero_is_not_averaged_over():
    fit = made_fit("y | weights(n) ~ f + g", DATA.assign(n=1 * (DATA.g != "c")), prior=PRIOR)
    np.testing.assert_allclose(emmeans(fit, "f").samples, emmeans(fit, "f", at={"g": ["a", "b"]}).samples)
    assert emmeans(fit, "f").estimates["emmean"].notna().all()


def test_weights_that_sum_to_one_give_a_covariate_its_spread():
    fit = made_fit("y | weights(n) ~ f + x", DATA.assign(n=1 / 24))
    held = conditional_effects(fit, "f:x")["f:x"]["x"].unique()
    np.testing.assert_allclose(held, DATA.x.mean() + DATA.x.std() * np.arange(-1, 2))


# The values are R's round(median(step)), which takes a half to the even number.
@pytest.mark.parametrize(("steps", "median"), [([1, 2, 5, 5, 5, 6], 5), ([0, 2, 3, 9], 2), ([1, 1, 5, 5], 3)])
def test_a_numeric_monotonic_variable_is_held_at_its_median(steps, median):
    fit = made_fit("y ~ f + mo(step)", DATA.assign(step=np.resize(steps, 24)))
    expected = np.median(posterior_epred(fit, {"f": ["hi", "lo"], "step": [median] * 2}), axis=0)
    np.testing.assert_allclose(conditional_effects(fit, "f")["f"]["estimate__"], expected)


def test_an_ordered_monotonic_variable_is_held_at_its_first_level():
    fit = made_fit("y ~ f + mo(step)", DATA.assign(step=pd.Categorical(DATA.step, ordered=True)))
    assert set(conditional_effects(fit, "f")["f"]["step"]) == {1}


def test_labels_that_differ_only_in_surrounding_space_share_a_row():
    padded = DATA.assign(g=np.where(np.arange(24) < 10, " " + DATA.g + " ", DATA.g))
    clean, fit = (made_fit("y ~ f + g", data[:22]) for data in (DATA, padded))
    for name in ("f", "g"):
        pd.testing.assert_frame_equal(*(emmeans(one, name, weights="cells").samples for one in (clean, fit)))
    assert list(emmeans(fit, "g", at={"g": ["b ", "c"]}).contrast("trt.vs.ctrl", ref="c ").samples) == ["b - c"]
    assert list(conditional_effects(fit, "g")["g"]["g"]) == ["a", "b", "c"]


def test_the_mean_rating_counts_a_category_that_nobody_chose():
    ratings = pd.Categorical(np.resize([1, 2, 4, 5, 5], 24), [1, 2, 3, 4, 5], ordered=True)
    fit = made_fit("rating ~ f", DATA.assign(rating=ratings), family="cumulative")
    shares = conditional_effects(fit, "f", robust=False)["f"]
    expected = (shares["estimate__"] * shares["cats__"].astype(int)).groupby(shares["f"]).sum()
    np.testing.assert_allclose(conditional_effects(fit, "f", robust=False, categorical=False)["f"].estimate__, expected)
