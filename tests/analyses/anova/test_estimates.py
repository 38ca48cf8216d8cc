import numpy as np
import pytest
from anova_reference import R, analyse, data, result
from scipy import integrate, stats

from berm import anova_bf
from berm.errors import BermError


@pytest.mark.parametrize("name", ["between", "ancova", "mixed"])
def test_estimates_match_bayesfactors_chains_averaged_over_models(name):
    analysis = analyse(name, data(name), between="A") if name == "ancova" else result(name)
    table = analysis.estimates().drop(index="Intercept", level="term")
    table.index = [f"{term}-{level.replace(' & ', '.&.')}" if level else term for term, level in table.index]
    expected = R["estimates"][name]
    for label, row in table.iterrows():
        one = expected[label]
        assert row["Estimate"] == pytest.approx(one["mean"], abs=0.06 * one["sd"]), label
        assert row["Est.Error"] == pytest.approx(one["sd"], rel=0.05), label


def test_the_effects_of_a_factor_sum_to_zero_and_a_seed_repeats_them():
    table = result("within").estimates(0.9)
    assert list(table.columns) == ["Estimate", "Est.Error", "Q5", "Q95"]
    np.testing.assert_allclose(table["Estimate"].groupby("term").sum().drop("Intercept"), 0, atol=1e-12)
    assert table.loc["Intercept", "Estimate"].item() == pytest.approx(data("within")["y"].mean(), abs=0.03)
    assert table.equals(analyse("within", data("within")).estimates(0.9))


def test_r2_and_residuals_of_a_regression_match_a_direct_simulation():
    frame = data("between")
    x, y = (frame[name].to_numpy() - frame[name].mean() for name in "xy")
    n, slope, rng = len(y), x @ y / (x @ x), np.random.default_rng(3)
    # Zellner's prior: given g, the slope shrinks by ng / (1 + ng).
    g = np.exp(log_g := np.linspace(-12, 14, 4000))
    shrink = n * g / (1 + n * g)
    left = y @ y - shrink * slope**2 * (x @ x)
    density = (
        stats.invgamma.pdf(g, 0.5, scale=0.354**2 / 2) * g * (1 + n * g) ** -0.5 * (left / (y @ y)) ** (-(n - 1) / 2)
    )
    bf = integrate.trapezoid(density, log_g)
    i = rng.choice(len(g), 100_000, p=density / density.sum())
    slopes = rng.normal(shrink[i] * slope, np.sqrt(shrink[i] * left[i] / rng.chisquare(n - 1, len(i)) / (x @ x)))
    slopes *= rng.random(len(i)) < bf / (1 + bf)
    explained = slopes**2 * (x @ x)
    r2 = explained / (2 * explained + y @ y - 2 * slopes * (x @ y))

    analysis = anova_bf(frame, "y", covariates="x", seed=1)
    np.testing.assert_allclose(analysis.r2().iloc[0, :2], [r2.mean(), r2.std()], atol=0.006)
    np.testing.assert_allclose(analysis.residuals()["Estimate"], y - slopes.mean() * x, atol=0.03)


def test_the_subjects_effects_count_as_explained():
    frame = data("within")
    spread = frame.assign(y=frame["y"] + 20 * frame["s"].str[1:].astype(int))
    assert analyse("within", spread).r2()["Estimate"].item() > 0.99


def test_prob_is_checked():
    with pytest.raises(BermError, match="prob"):
        result("between").estimates(95)
