import numpy as np
import pandas as pd
import pytest
from dense import simulate
from made_fits import made_fit

import berm
from berm import brm, posterior_linpred, prior
from berm.inference.refit import refit


def test_one_row_of_the_last_sum_coded_level():
    data = pd.DataFrame(
        {"g": list("abc") * 20, "y": np.tile([10, 20, 60], 20) + np.random.default_rng(1).normal(size=60)}
    )
    fit = brm("y ~ g", data, contrasts={"g": "contr.sum"}, seed=1)
    assert fit.fitted({"g": ["c"]})["Estimate"][0] == pytest.approx(data.y[2::3].mean(), abs=0.02)


@pytest.mark.parametrize(
    "terms",
    [
        "scale(x) * f",
        "poly(x, 3) + I(x - mean(x)):f",
        "bs(x, df = 5) + (scale(x) + f | subj) + (1 | site:item)",
        "factor(item) + I(x > 2)",
        'factor(f, c("c", "a", "b"), c("z", "y", "x"))',
        'relevel(f, "c") + ordered(site)',
    ],
)
def test_any_one_row_predicts_as_it_did_among_the_fitted_rows(terms):
    data = simulate(1)
    fit = made_fit(f"y ~ {terms}", data)
    whole = posterior_linpred(fit)
    for row in range(6):
        assert posterior_linpred(fit, data.iloc[[row]].drop(columns="y"))[:, 0] == pytest.approx(whole[:, row])


def test_new_levels_only_when_allowed_and_one_draw_each():
    fit = made_fit(
        "y ~ 1 + (x | subj)", simulate(1), {"sd_subj__Intercept": 2, "sd_subj__x": 1, "cor_subj__Intercept__x": -0.5}
    )
    new = {"subj": ["n1", "n1", "n2", 3], "x": [1, 1, 1, 1]}
    with pytest.raises(berm.DataError, match=r"n1, n2.*allow_new_levels"):
        posterior_linpred(fit, new)
    first, again = (posterior_linpred(fit, new, allow_new_levels=True, seed=5) for _ in range(2))
    assert (first == again).all()
    assert (first[:, 0] == first[:, 1]).all()
    effects = first - posterior_linpred(fit, new, "NA")
    assert np.cov(effects[:, 1:3].T) == pytest.approx(3 * np.eye(2), abs=0.45)
    assert effects[:, 3] == pytest.approx(fit.draws.effects[0][:, :, 3].sum(axis=-1).ravel())


@pytest.mark.parametrize(
    ("newdata", "options", "message"),
    [
        ({"f": ["a"], "subj": [1]}, {}, "no column 'x'"),
        ({"f": ["a"], "x": [1]}, {}, "no column 'subj'"),
        ({"f": ["d"], "x": [1], "subj": [1]}, {}, "not seen: d"),
        ({"f": ["a", "a"], "x": [1, None], "subj": [1, 1]}, {}, "row 2"),
        ({"f": ["a"], "x": ["one"], "subj": [1]}, {}, "should hold numbers"),
        (None, {"re_formula": "(x | subj)"}, "does not vary"),
        (None, {"re_formula": "(1 | sub)"}, "Did you mean 'subj'"),
        (None, {"re_formula": False}, "re_formula is"),
    ],
)
def test_bad_requests_name_their_cause(newdata, options, message):
    with pytest.raises(berm.BermError, match=message):
        posterior_linpred(made_fit("y ~ x + f + (1 | subj)", simulate(1)), newdata, **options)


def test_update_recomputes_default_priors_and_keeps_the_users():
    seconds = simulate(1)
    fit = brm("rt ~ x + (1 | subj)", seconds, prior=prior("normal(0, 7)"), seed=1)
    milliseconds = seconds.assign(rt=1000 * seconds.rt)
    table = berm.prior_summary(fit.update(newdata=milliseconds))
    assert table.equals(
        berm.prior_summary(brm("rt ~ x + (1 | subj)", milliseconds, prior=prior("normal(0, 7)"), empty=True))
    )
    assert not table.equals(berm.prior_summary(fit))
    changed = fit.update(prior=prior("exponential(1)", "sd"), empty=True).spec.distributions
    assert (str(changed["b_x"]), str(changed["sd_subj__Intercept"])) == ("normal(0, 7)", "exponential(1)")


@pytest.mark.parametrize(
    ("change", "result"),
    [
        (". ~ . - x:f", "y | se(s) ~ x + f + (1 | subj)"),
        ("~ . - (1 | subj) + (x | item)", "y | se(s) ~ x + f + (x | item) + x:f"),
        ("I(-.) ~ 1", "I(-y) | se(s) ~ 1"),
        ("rt ~ 0 + x", "rt ~ 0 + x"),
    ],
)
def test_update_reads_the_dot(change, result):
    fit = brm("y | se(s) ~ x * f + (1 | subj)", simulate(1), contrasts={"f": "contr.sum"}, empty=True)
    assert str(fit.update(change, empty=True).spec.design.formula) == result


def test_update_says_when_a_coefficients_prior_is_lost():
    fit = brm("y ~ f", simulate(1), prior=prior("normal(0, 1)", coef="fb"), empty=True)
    with pytest.warns(berm.BermWarning, match="dropped.*fb"):
        fit.update(contrasts={"f": "contr.sum"}, empty=True)


def test_a_refit_on_some_rows_is_the_fit_of_those_rows():
    data = simulate(1)
    priors = [prior("normal(0, 2)", name) for name in ("Intercept", "sd", "sigma")]
    fit, rows = brm("y ~ x + (1 | subj)", data, prior=priors, seed=1), np.flatnonzero(data.subj != 2)
    assert berm.as_draws_df(refit(fit, rows)).equals(berm.as_draws_df(fit.update(newdata=data.iloc[rows])))


def test_editing_data2_after_the_fit_changes_nothing():
    matrix = np.eye(4)
    model = brm("y ~ fcor(V)", {"y": [1, 2, 4, 3]}, data2={"V": matrix}, empty=True)
    matrix *= 9
    np.testing.assert_array_equal(model.update(empty=True).spec.design.fcor, np.eye(4))


def test_ids_in_a_file_of_new_rows_are_read_as_the_fit_has_them(tmp_path):
    data = {"y": [0, 0.1, 9, 9.1, 4, 4.2], "g": ["1.1", "1.1", "1.10", "1.10", "x", "x"]}
    (tmp_path / "new.csv").write_text("g\n1.10\n")
    assert brm("y ~ factor(g)", data, seed=1).fitted(tmp_path / "new.csv").Estimate.iloc[0] > 8
