import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_fits import RESULTS, brms_fit, made_fit, rows

from berm import (
    BermError,
    as_draws_df,
    gather_draws,
    mean_hdi,
    mean_qi,
    median_hdi,
    median_qi,
    prior_draws,
    ranef,
    spread_draws,
)


def test_each_row_holds_the_draws_that_brms_has():
    table = spread_draws(brms_fit(), "r_g[g, term]", "b_Intercept", "r_h[h,]")
    assert list(table) == [".chain", ".iteration", ".draw", "g", "term", "h", "r_g", "b_Intercept", "r_h"]
    assert len(table) == 12 * 3 * 2 * 2
    for row in table.to_dict("records"):
        names = {"r_g": f"r_g[{row['g']},{row['term']}]", "r_h": f"r_h[{row['h']},w]", "b_Intercept": "b_Intercept"}
        for column, name in names.items():
            assert row[column] == pytest.approx(RESULTS["draws"][name][row[".draw"] - 1], abs=1e-6)


def test_summaries_by_index_equal_those_of_brms():
    table = mean_qi(spread_draws(brms_fit(), "r_g[g, term]")).query("term == 'x'")
    expected = np.array(RESULTS["tables"]["ranef"]["g"]["x"])[:, [0, 2, 3]]
    np.testing.assert_allclose(table[["r_g", ".lower", ".upper"]], expected, atol=1e-6)


def test_levels_keep_their_commas_spaces_and_brackets():
    names = {"a": "Ali, B. et al.", "b": "Ali,.B..et.al.", "c": "Chen [2], 2020"}
    fit = made_fit("y ~ 1 + (1 | g)", rows().replace({"g": names}))
    table = mean_qi(spread_draws(fit, "r_g[Author,]")).set_index("Author")
    assert set(table.index) == set(names.values())
    np.testing.assert_allclose(table["r_g"], ranef(fit)["g"]["Intercept"]["Estimate"][list(table.index)])


def test_gathered_variables_keep_their_own_indices():
    fit = brms_fit()
    table = median_qi(gather_draws(fit, "^b_", "r_h[h,]", regex=True))
    assert list(table[".variable"]) == ["r_h", "r_h", "b_Intercept", "b_x", "b_w"]
    expected = as_draws_df(fit)[["r_h[p,w]", "r_h[q,w]", "b_Intercept", "b_x", "b_w"]].median()
    np.testing.assert_allclose(table[".value"], expected)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.integers(5, 60), min_size=1, max_size=4), st.sampled_from([0.5, 0.8, 0.95]))
def test_intervals_of_shuffled_groups_of_any_size(sizes, width):
    groups = np.repeat(list("abcd")[: len(sizes)], sizes)
    table = pd.DataFrame({"g": groups, "v": np.random.default_rng(0).gamma(2, size=len(groups))})
    table = table.sample(frac=1, random_state=0)
    central, shortest = mean_qi(table, width=width), median_hdi(table, width=width)
    for i, (_, values) in enumerate(table.groupby("g")["v"]):
        x, gap = np.sort(values), int(width * len(values))
        start = np.argmin(x[gap:] - x[:-gap])
        assert list(shortest.iloc[i, 1:4]) == pytest.approx([np.median(x), x[start], x[start + gap]])
        assert list(central.iloc[i, 1:4]) == pytest.approx(
            [x.mean(), *np.quantile(x, [0.5 - width / 2, 0.5 + width / 2])]
        )


def test_several_columns_and_widths():
    table = mean_hdi(spread_draws(brms_fit(), "b_x", "sigma"), width=[0.5, 0.9])
    assert list(table)[:4] == ["b_x", "b_x.lower", "b_x.upper", "sigma"]
    assert list(table[".width"]) == [0.5, 0.9]


def test_different_quantities_are_not_pooled_unasked():
    table = spread_draws(brms_fit(), "r_h[h,]").assign(h=lambda t: t.h.cat.codes)
    with pytest.raises(BermError, match="pooled"):
        mean_qi(table)
    assert len(mean_qi(table, by="h")) == 2


def test_prior_draws():
    fit = brms_fit()
    assert set(prior_draws(fit)) == {name[6:] for name in RESULTS["draws"] if name.startswith("prior_")}
    np.testing.assert_array_equal(prior_draws(fit, "sd_g__Intercept").squeeze(), as_draws_df(fit)["prior_sd_g"])
    with pytest.raises(BermError, match="flat prior"):
        prior_draws(fit, "b_w")
    with pytest.raises(BermError, match='sample_prior="yes"'):
        prior_draws(made_fit("y ~ x", rows()))


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        (["r_g"], "two different names"),
        (["r_g[g,]"], "several values"),
        (["b_X"], "Did you mean 'b_x'"),
        (["r_g[g, term]", "r_h[h, term]"], "no value in common"),
        (["r_g[g, sigma]", "sigma"], "both an index"),
        ([], "Name the variables"),
    ],
)
def test_bad_input_is_named(variables, message):
    with pytest.raises(BermError, match=message):
        spread_draws(brms_fit(), *variables)
