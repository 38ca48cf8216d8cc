import numpy as np
import pytest
from made_fits import RESULTS, made_fit, rows
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from berm import ConvergenceWarning, brm, diagnostics, prior
from berm.inference.diagnostics import convergence_problems, diagnose

NOISE = np.random.default_rng(1).normal(size=(4, 250))


@pytest.mark.parametrize("case", RESULTS["diagnostics"])
@pytest.mark.parametrize("scale", [1, 1e-20])
def test_values_are_those_of_r_at_any_scale(case, scale):
    assert_allclose(diagnose(scale * np.array([case["draws"]]))[0], case["values"], rtol=1e-3)


def test_one_chain_has_an_rhat_that_sees_drift():
    steady, drifting = diagnose(np.stack([NOISE[:1], NOISE[:1] + np.linspace(0, 4, 250)]))[:, 0]
    assert steady < 1.05 < drifting


def test_a_constant_prior_is_no_problem_but_a_stuck_sampler_is():
    fixed = made_fit("y ~ x", rows(), {"b_x": 2}, prior=prior("constant(2)"))
    assert diagnostics(fixed).loc["b_x"].isna().all()
    assert convergence_problems(fixed) == []
    assert "never moved for b_x" in convergence_problems(made_fit("y ~ x", rows(), {"b_x": 2}))[0]


def test_group_effects_are_checked_on_request():
    fit = made_fit("y | se(s) ~ 1 + (1 | g)", rows())
    assert list(diagnostics(fit).index) == ["b_Intercept", "sd_g__Intercept"]
    assert list(diagnostics(fit, "r_g").index) == [f"r_g[{level},Intercept]" for level in "abc"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"values": {"b_x": NOISE + 3 * np.eye(4, 1)}}, "R-hat is above 1.05 for b_Intercept, b_x"),
        ({"values": {"sigma": 9 + lfilter([1], [1, -0.7], NOISE)}}, "below 400 for sigma"),
        ({"stats": {"diverging": np.eye(4, 250, dtype=bool)}}, "4 of 1000 transitions diverged"),
        ({"stats": {"diverging": NOISE > 2}, "control": {"adapt_delta": 0.99}}, '"adapt_delta": 0.999}'),
        ({"stats": {"reached_max_treedepth": NOISE > 2}}, '"max_treedepth": 12'),
        ({"stats": {"tree_depth": np.full((4, 250), 5)}, "control": {"max_treedepth": 5}}, '"max_treedepth": 7'),
        ({"draws": 3}, "cannot be checked"),
    ],
)
def test_a_problem_is_named_and_stays_in_the_summary(options, message):
    fit = made_fit("y ~ x", rows(), **options)
    assert message in convergence_problems(fit)[0]
    assert message in " ".join(str(fit).split())


def test_brm_warns_at_the_users_line():
    with pytest.warns(ConvergenceWarning, match="iter=2000") as caught:
        brm("y ~ x", rows(), iter=40, seed=1)
    assert {warning.filename for warning in caught} == {__file__}


@pytest.mark.filterwarnings("error::berm.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(5))
def test_a_default_fit_does_not_warn(seed):
    assert convergence_problems(brm("y | se(s) ~ 1 + (1 | study)", rows(), seed=seed)) == []
