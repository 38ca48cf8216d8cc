"""Directions that neither the data nor the priors restrain."""

import numpy as np
import pandas as pd
import pytest

from berm import BermWarning, DataError, bf, brm, prior

RNG = np.random.default_rng(1)
CELL = np.repeat(list("abc"), 20)
LAST = CELL == "c"
DATA = pd.DataFrame({"f": CELL, "t": RNG.gamma(4, 1, 60), "k": RNG.integers(0, 5, 60), "late": 1 * LAST}).assign(
    w=1 - LAST,
    inflated=lambda d: (5 + d.k) * (d.index % 2) * ~LAST,
    n=6 * ~LAST,
    hits=lambda d: d.k * ~LAST,
    spent=lambda d: d.t * ~LAST * (d.k > 0),
)
DATA = DATA.assign(
    share=np.where(LAST | (DATA.k == 0), DATA.index % 2, DATA.t / 20), some=DATA.t * ((DATA.k > 0) | LAST)
)


@pytest.mark.parametrize("terms", ["0 + f", "f"])
@pytest.mark.parametrize(
    ("response", "family"),
    [
        ("t | weights(w)", "gaussian"),
        ("hits | trials(n)", "binomial"),
        ("spent", "hurdle_lognormal"),
        ("share", "zero_one_inflated_beta"),
    ],
)
def test_a_cell_whose_rows_say_nothing_is_an_empty_cell(response, family, terms):
    with pytest.raises(DataError, match=r"fc.*say nothing of mu"):
        brm(f"{response} ~ {terms}", DATA, family)
    assert brm(f"{response} ~ {terms}", DATA, family, prior("normal(0, 3)"), seed=1).scalars["b_fc"].std() > 0.5


@pytest.mark.parametrize(
    ("formulas", "family"),
    [
        (["t | cens(late) ~ {}"], "gaussian"),
        (["t | cens(-late) ~ {}"], "weibull"),
        (["spent ~ 1", "hu ~ {}"], "hurdle_lognormal"),
        (["some ~ 1", "hu ~ {}"], "hurdle_lognormal"),
        (["inflated ~ 1", "zi ~ {}"], "zero_inflated_poisson"),
        (["share ~ 1", "zoi ~ {}"], "zero_one_inflated_beta"),
    ],
)
@pytest.mark.filterwarnings("ignore::berm.ConvergenceWarning")
def test_a_cell_that_pulls_one_way_is_a_separated_cell(formulas, family):
    with pytest.raises(DataError, match=r"fc.*no posterior"):
        brm(bf(*(text.format("0 + f") for text in formulas)), DATA, family)
    with pytest.warns(BermWarning, match="only the intercept's prior"):
        brm(bf(*(text.format("f") for text in formulas)), DATA, family, iter=200, seed=1)


@pytest.mark.parametrize("terms", ["0 + f", "0 + Intercept + f"])
@pytest.mark.parametrize(("dpar", "family"), [("shape", "negbinomial"), ("nu", "student")])
def test_any_other_level_direction_is_found_by_its_profile(dpar, family, terms):
    # The first cell is no wider than a Poisson's, and has no tails.
    y = np.where(CELL == "a", 4 + np.arange(60) % 3, np.random.default_rng(2).negative_binomial(0.3, 0.05, 60))
    with pytest.raises(DataError, match=f"no posterior.*b_{dpar}_"):
        brm(bf("y ~ f", f"{dpar} ~ {terms}"), DATA.assign(y=y), family, seed=1)


@pytest.mark.filterwarnings("error")
def test_a_long_ridge_is_not_taken_for_a_level_direction():
    data = DATA.assign(year=1990.0 + DATA.index // 2)
    raw, orthogonal = (
        brm(f"k ~ {terms}", data, "poisson", seed=1) for terms in ("year + I(year^2) + I(year^3)", "poly(year, 3)")
    )
    np.testing.assert_allclose(raw.fitted()["Estimate"], orthogonal.fitted()["Estimate"], rtol=0.03)
