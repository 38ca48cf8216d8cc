import numpy as np
import pandas as pd
import pytest
from legibility import assert_legible
from meta_quadrature import HALF_NORMAL, PRIORS, Exact, assert_matches, fitted, studies
from scipy import stats

import berm
from berm import bf, cumul, leave1out, prior
from berm.analyses.meta.variants import Variants
from berm.errors import BermError, BermWarning, ConvergenceWarning, DataError, UnsupportedError

TAU = "sd_study__Intercept"


@pytest.fixture(scope="module")
def data():
    table = studies().assign(year=[2004, 1999, 2010, 1999, 2001, 2020, 2015, 1987])
    table.loc[2, ["y", "s"]] = 2.0, 0.1  # without it, tau is quite different
    return table


@pytest.fixture(scope="module")
def fit(data):
    return fitted(data)


def test_each_study_left_out_matches_quadrature(data, fit):
    result = leave1out(fit)
    whole = Exact(data).coefficient()
    for name in ["(none)", *data["study"]]:
        exact = Exact(data[data["study"] != name])
        assert_matches(result.table.loc["b_Intercept", name], exact.coefficient())
        assert_matches(result.table.loc[TAU, name], exact.sd())
        shift = (exact.weights @ exact.means[:, 0] - whole[2] @ whole[0]) / fit.scalars["b_Intercept"].std()
        assert result.table["Shift"]["b_Intercept", name] == pytest.approx(shift, abs=0.1)
    pd.testing.assert_frame_equal(result.table, leave1out(fit).table)
    assert "s02" in repr(result) and "<table" in result._repr_html_()
    assert_legible(result.plot())


def test_three_level_models_lose_whole_studies():
    data = studies(12)
    table = leave1out(fitted(data, "y | se(s) ~ 1 + (1 | lab/study)")).table
    assert list(table.loc["b_Intercept"].index) == ["(none)", "lab0", "lab1", "lab2", "lab3"]
    for name in data["lab"].unique():
        exact = Exact(data[data["lab"] != name], {"lab": HALF_NORMAL, "study": HALF_NORMAL})
        assert_matches(table.loc["b_Intercept", name], exact.coefficient())
        assert_matches(table.loc["sd_lab__Intercept", name], exact.sd("lab"), interval=False)


def test_a_common_effect_model_has_a_closed_form(data):
    result = leave1out(fitted(data, "y | se(s) ~ 1", PRIORS[0]), study="study")
    for name in data["study"]:
        rest = data[data["study"] != name]
        precision = 1 + np.sum(rest["s"] ** -2)
        normal = np.sum(rest["y"] / rest["s"] ** 2) / precision, precision**-0.5, 1.0
        assert_matches(result.table.loc["b_Intercept", name], np.array(normal)[:, None])
    assert_legible(result.plot())


def test_known_covariance_is_cut_with_the_studies():
    data = studies(9)
    labs = data["lab"].to_numpy(str)
    v = np.outer(data["s"], data["s"]) * (0.7 * (labs[:, None] == labs) + 0.3 * np.eye(9))
    table = leave1out(fitted(data, bf("y ~ 1 + (1 | lab) + fcor(V)", "sigma = 1"), data2={"V": v})).table
    for name in set(labs):
        kept = labs != name
        exact = Exact(data[kept], {"lab": HALF_NORMAL}, covariance=v[np.ix_(kept, kept)])
        assert_matches(table.loc["b_Intercept", name], exact.coefficient())


def test_default_priors_stay_those_of_the_whole_data():
    data = pd.DataFrame({"y": [0.0, 100.0, 120.0], "s": 60.0})
    fit = fitted(data, "y | se(s) ~ 1", None)
    nu, location, scale = fit.spec.distributions["Intercept"].parameters
    grid = np.linspace(-400, 500, 9001)
    weights = stats.t.pdf(grid, nu, location, scale) * stats.norm.pdf(0, grid, 60)
    row = cumul(fit).table.loc["b_Intercept", "Row 1"]
    assert_matches(row, (grid, np.full_like(grid, 0.1), weights / weights.sum()), robust=True)


def test_the_intercepts_prior_stays_at_the_whole_datas_means():
    data = studies(6).assign(dose=[0, 1, 0, 1, 2, 20.0])
    priors = [prior("normal(0, 0.1)", class_="Intercept"), prior("normal(0, 1)"), PRIORS[1]]
    table = leave1out(fitted(data, "y | se(s) ~ dose + (1 | study)", priors)).table
    exact = Exact(data[:5], x=np.column_stack([np.ones(5), data["dose"][:5] - 4]), prior_sds=(0.1, 1))
    assert_matches(table.loc["b_dose", "s05"], exact.coefficient((0, 1)))
    assert_matches(table.loc["b_Intercept", "s05"], exact.coefficient((1, -4)))


def test_a_subset_without_a_posterior_gets_no_number():
    data = studies(5).assign(kind=list("aaaab"))
    with pytest.warns(BermWarning, match="No estimate for s04.*kindb"):
        result = leave1out(fitted(data, "y | se(s) ~ kind + (1 | study)"))
    assert list(result.table["Estimate"]["b_kindb"].isna()) == [False] * 5 + [True]
    assert "No estimate for s04" in repr(result)
    assert_legible(result.plot())
    with pytest.warns(BermWarning, match="No estimate for s00. The flat prior on sd_study"):
        cumul(fitted(studies(6), priors=[PRIORS[0], prior("", class_="sd")]))


def test_distrusted_weights_lead_to_a_refit_that_is_checked(data, fit, monkeypatch):
    monkeypatch.setattr(Variants, "_resampled", lambda *_: None)
    assert_matches(leave1out(fit).table.loc[TAU, "s02"], Exact(data.drop(2)).sd())
    with pytest.warns(ConvergenceWarning):
        short = fitted(data, iter=40)
    with pytest.warns(ConvergenceWarning, match="No estimate for .*did not converge"):
        result = leave1out(short)
    assert result.table["Estimate"].isna().all() and result.table["Note"].str.contains("did not converge").all()


def test_cumulative_estimates_match_quadrature(data, fit):
    result, ordered = cumul(fit, "year"), data.sort_values("year", kind="stable")
    names = [f"{study} ({year})" for study, year in zip(ordered["study"], ordered["year"], strict=True)]
    assert list(result.table.loc[TAU].index) == names
    for count, name in enumerate(names, 1):
        exact = Exact(ordered[:count])
        assert result.table["Studies"][TAU, name] == count
        assert_matches(result.table.loc["b_Intercept", name], exact.coefficient(), robust=True)
        assert_matches(result.table.loc[TAU, name], exact.sd(), robust=True)
    assert_legible(result.plot())


@pytest.mark.parametrize(
    ("order", "decreasing", "expected"),
    [
        (None, False, "bca"),
        (None, True, "acb"),
        ([10, 0, 9, 10], False, "cba"),
        ([10, 0, 9, 10], True, "bac"),
        (pd.to_datetime(["2001-05-01", "2000-01-01", "2001-06-01", "1999-01-01"]), False, "abc"),
        (pd.Categorical(["low", "low", "high", "mid"], ["low", "mid", "high"]), False, "bac"),
    ],
)
def test_orders_refer_to_the_rows_of_the_data(order, decreasing, expected):
    data = pd.DataFrame({"y": [0.1, np.nan, 0.3, 0.2], "s": 0.1, "study": list("bdca")})
    with pytest.warns(BermWarning, match="missing"):
        fit = fitted(data)
    assert "".join(name[0] for name in cumul(fit, order, decreasing=decreasing).table.loc[TAU].index) == expected


def test_bad_input_is_refused(data, fit):
    with pytest.raises(DataError, match="no column 'yaer'"):
        cumul(fit, "yaer")
    with pytest.raises(BermError, match="8 rows"):
        cumul(fit, [1, 2])
    with pytest.raises(DataError, match="missing for s07"):
        cumul(fit, [*range(7), np.nan])
    with pytest.raises(DataError, match="one value of order, unlike lab0"):
        cumul(fit, "year", study="lab")
    with pytest.raises(BermError, match="prob"):
        leave1out(fit, prob=95)
    with pytest.raises(DataError, match="two studies"):
        leave1out(fitted(data[:1]))
    with pytest.raises(UnsupportedError, match="has no se"):
        leave1out(fitted(data, "y ~ 1", None))


def test_a_column_sorted_and_renumbered_since_the_fit_is_no_order(data, fit):
    with pytest.raises(DataError, match='order="year"'):
        cumul(fit, data.sort_values("year", ignore_index=True)["year"])
    assert cumul(fit, data["year"].sort_values()).table.index[0][1] == "s07 (1987)"


@pytest.mark.parametrize(
    "name",
    [
        "heterogeneity",
        "forest",
        "funnel",
        "bubble",
        "leave1out",
        "cumul",
        "tau_sensitivity",
        "meta_average",
        "pet_peese",
    ],
)
def test_a_table_in_place_of_a_fit_is_named(data, name):
    with pytest.raises(BermError, match=r"needs a fit .* not a DataFrame"):
        getattr(berm, name)(data)
