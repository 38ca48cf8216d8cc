import numpy as np
import pytest
from made_fits import RESULTS, brms_fit, made_fit, rows
from numpy.testing import assert_allclose

from berm import BermError, VarCorr, as_draws_df, coef, fixef, posterior_summary, prior_summary, ranef

TABLES = RESULTS["tables"]
FIT = brms_fit()


def assert_as_brms(table, expected):
    assert_allclose(table, expected, atol=1e-5)  # CmdStan rounds its draws, b_Intercept apart from Intercept


def test_fixef_is_brms():
    assert list(fixef(FIT).columns) == ["Estimate", "Est.Error", "Q2.5", "Q97.5"]
    assert list(fixef(FIT).index) == ["Intercept", "x", "w"]
    assert_as_brms(fixef(FIT), TABLES["fixef"])
    robust = fixef(FIT, robust=True, probs=(0.1, 0.5))
    assert list(robust.columns[2:]) == ["Q10", "Q50"]
    assert_as_brms(robust, TABLES["robust"])
    assert list(fixef(FIT, pars="w").index) == ["w"]


@pytest.mark.parametrize("function", [ranef, coef])
def test_tables_by_level_are_brms(function):
    tables, expected = function(FIT), TABLES[function.__name__]
    assert list(tables) == list(expected)
    for group, by_coef in expected.items():
        assert set(tables[group].columns.get_level_values(0)) == set(by_coef)
        for name, values in by_coef.items():
            assert_as_brms(tables[group][name], values)


def test_varcorr_is_brms():
    components = VarCorr(FIT)
    assert_as_brms(components["g"]["sd"], TABLES["sd"])
    assert_as_brms(components["g"]["cor"].loc["Intercept", "x"], TABLES["cor"])
    assert_as_brms(components["g"]["cov"].loc["x", "Intercept"], TABLES["cov"])
    assert_as_brms(components["residual__"]["sd"], TABLES["residual"])
    assert list(components["h"]) == ["sd"]


def test_without_summary_the_rows_are_draws():
    draws = as_draws_df(FIT)
    assert_allclose(fixef(FIT, summary=False)["x"], draws["b_x"])
    assert_allclose(ranef(FIT, summary=False)["g"]["x", "b"], draws["r_g[b,x]"])
    assert_allclose(coef(FIT, summary=False)["h"]["w", "q"], draws["b_w"] + draws["r_h[q,w]"])
    assert_allclose(VarCorr(FIT, summary=False)["g"]["cov"]["x", "x"], draws["sd_g__x"] ** 2)


def test_ranef_picks_groups_and_coefficients():
    assert list(ranef(FIT, groups="h")) == ["h"]
    assert {group: table.columns[0][0] for group, table in ranef(FIT, pars="x").items()} == {"g": "x"}


def test_posterior_summary_takes_a_fit_or_draws():
    assert_allclose(posterior_summary(FIT, "^b_", regex=True), fixef(FIT))
    assert_allclose(posterior_summary(as_draws_df(FIT)), posterior_summary(FIT))
    assert_allclose(posterior_summary(np.array([1.0, 2, 3]), probs=0.5), [[2, 1, 2]])


def test_prior_summary_tells_user_from_default():
    table = prior_summary(FIT).query("`class` == 'b'").set_index("coef")
    assert table.loc[["x", "w"], ["prior", "source"]].values.tolist() == [
        ["normal(0, 1)", "user"],
        ["(flat)", "default"],
    ]


def test_known_standard_errors_leave_no_sigma():
    assert list(VarCorr(made_fit("y | se(s) ~ 1 + (1 | study)", rows()))) == ["study"]


def test_a_slope_without_a_population_effect_is_its_deviation():
    fit = made_fit("y ~ 0 + (0 + x | g)", rows())
    assert fixef(fit).shape == (0, 4)
    assert_allclose(coef(fit)["g"], ranef(fit)["g"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fixef(FIT, probs=(2.5, 97.5)), "between 0 and 1"),
        (lambda: fixef(FIT, pars="z"), "No variable matches 'z'"),
        (lambda: ranef(FIT, groups="subj"), "Valid names: g, h"),
        (lambda: ranef(made_fit("y ~ x", rows())), "no group terms"),
        (lambda: VarCorr(made_fit("y | se(s) ~ x", rows())), "no variance components"),
        (lambda: posterior_summary(rows()), "table of numbers"),
        (lambda: posterior_summary(FIT, variable=[]), "list of names"),
    ],
)
def test_bad_requests_name_the_cause(call, message):
    with pytest.raises(BermError, match=message):
        call()
