"""Ties and the user's priors, against the same model written another way."""

import numpy as np
import pandas as pd
import pytest
from dense import assert_near

import berm
from berm import PriorError, cfa, hypothesis, marginal_likelihood, prior, sem

QUICK = {"seed": 1, "silent": 2, "chains": 2}
FACTOR = "f =~ l1*a + l2*b + l3*c + l4*d"


def simulated():
    rng = np.random.default_rng(1)
    items = rng.normal(size=(150, 1)) * [0.8, 0.8, -0.7, 0.7] + rng.normal(0, 0.6, (150, 4))
    return pd.DataFrame(items, columns=[*"abcd"]).assign(x=rng.normal(size=150), y=rng.normal(size=150))


DATA = simulated()


def anchored(priors):
    spec = cfa(FACTOR, DATA, std_lv=True, prior=priors, empty=True).spec
    return {
        name: (one.lower, one.upper) for name, one in spec.distributions.items() if name[0] == "l" and one.is_bounded
    }


def test_a_cut_prior_of_correlations_leaves_another_parameters_bayes_factor_alone():
    # The regression is independent of the chain of covariances, of whose prior a share of pi / 4 is left.
    chain, alone = (
        sem(f"y ~ p*x; {more}", DATA, prior=prior("normal(0, 1)", coef="p"), **QUICK) for more in ("a ~~ b; b ~~ c", "")
    )
    first, second = (hypothesis(fit, "p = 0").table.iloc[0] for fit in (chain, alone))
    assert abs(first.log_BF10 - second.log_BF10) < 4.5 * np.hypot(first.log_BF_error, second.log_BF_error)


@pytest.mark.parametrize(
    "tied",
    [
        "a ~~ v*a + t*b; c ~~ w*c + u*d; t == u; v == w",
        'a ~~ v*a + t*b; c ~~ equal("a~~a")*c + equal("a~~b")*d',
    ],
)
def test_every_way_to_tie_gives_the_model_with_shared_labels(tied, tmp_path):
    fit, shared = (sem(model, DATA, **QUICK) for model in (tied, "a ~~ v*a + t*b; c ~~ v*c + t*d"))
    fit.save(tmp_path / "fit.nc")
    loaded = berm.load(tmp_path / "fit.nc")
    np.testing.assert_allclose(loaded.parameters.est, shared.parameters.est)
    found, wanted = (hypothesis(one, "c~~d > -0.2", error=0.1).table for one in (loaded, shared))
    pd.testing.assert_frame_equal(found, wanted)


def test_a_prior_reaches_a_parameter_by_any_of_its_names():
    for coef in ("l2", "l4", "f=~b", "f=~d"):
        fit = cfa("f =~ a + l2*b + c + l4*d; l2 == l4", DATA, prior=prior("normal(1, 2)", coef=coef), empty=True)
        assert str(fit.spec.distributions["l2"]) == "normal(1, 2)"
    spec = cfa("f =~ a + d*b + c + d", DATA, prior=prior("normal(1, 2)", coef="d"), empty=True).spec
    assert str(spec.distributions["d"]) == "normal(1, 2)" != str(spec.distributions["sd_d"])


def test_a_mediators_name_is_not_taken_for_its_sd():
    with pytest.raises(PriorError, match='coef="c~b"'):
        sem("b ~ a; c ~ b", DATA, prior=prior("normal(0, 1)", coef="b"), empty=True)
    spec = sem("b ~ a; c ~ b", DATA, prior=prior("normal(0, 1)", "sd", "b"), empty=True).spec
    assert str(spec.distributions["sd_b"]) == "normal(0, 1)"


@pytest.mark.parametrize(
    ("priors", "bounds"),
    [
        (None, {"l1": (0, np.inf)}),
        (prior("flat", "loading"), {"l1": (0, np.inf)}),
        (prior("normal(-0.8, 0.2)", coef="l1"), {"l1": (-np.inf, 0)}),
        (prior("normal(0.7, 0.2)", coef="l3"), {"l1": (-np.inf, 0)}),
        (prior("normal(0, 1)", coef="l1", lb=-2, ub=2), {"l1": (0, 2)}),
        (prior("normal(0, 1)", coef="l3", lb=0), {"l3": (0, np.inf)}),
        (prior("constant(0)", coef="l1"), {"l1": (0, 0), "l2": (0, np.inf)}),
    ],
)
def test_the_cut_that_aligns_signs_follows_the_users_priors(priors, bounds):
    assert anchored(priors) == bounds


def test_a_mirrored_prior_gives_the_mirrored_posterior():
    plain, mirrored = (
        cfa(FACTOR, DATA, std_lv=True, prior=prior(f"normal({mean}, 0.2)", coef="l1"), **QUICK) for mean in (0.8, -0.8)
    )
    for name in ("l1", "l2", "l3"):
        assert_near(-mirrored.scalars[name], plain.scalars[name].mean(), plain.scalars[name].std(), sigmas=6)


def test_a_constant_prior_is_a_fixed_value():
    wide = [prior("normal(0, 2)", "loading"), prior("normal(0, 2)", "sd")]
    constant = cfa(FACTOR, DATA, std_lv=True, prior=[*wide, prior("constant(0.7)", coef="l3")], **QUICK)
    fixed = cfa(FACTOR.replace("l3", "0.7"), DATA, std_lv=True, prior=wide, **QUICK)
    first, second = marginal_likelihood(constant), marginal_likelihood(fixed)
    assert abs(first.log - second.log) < 4.5 * np.hypot(first.error, second.error)
    assert (constant.scalars["l1"] < 0).all() and (fixed.scalars["l1"] < 0).all()


def test_flat_paths_from_a_factor_with_a_free_variance_are_refused():
    with pytest.raises(PriorError, match="flat prior on f=~b"):
        cfa("f =~ a + b + c", DATA, prior=prior("flat", "loading"))
    fit = sem("a ~ p*b", DATA, prior=[prior("flat"), prior("flat", "sd")], **QUICK)
    assert_near(fit.scalars["p"], np.polyfit(DATA.b, DATA.a, 1)[0], fit.scalars["p"].std())
