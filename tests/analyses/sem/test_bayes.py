import numpy as np
import pandas as pd
import pytest
from dense import assert_near
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from berm import (
    BermError,
    BermWarning,
    PriorError,
    as_draws_df,
    bayes_factor,
    brm,
    cfa,
    get_prior,
    growth,
    hypothesis,
    marginal_likelihood,
    prior,
    sem,
)
from berm.analyses.sem.density import SemDensity
from berm.analyses.sem.integrals import SemIntegrals
from berm.evidence.importance import Stream, integral
from berm.samplers.laplace import peaks

TWO = "f =~ a + b + c\ng =~ d + e + h"


def scores(seed, rows=200, loadings=(0.8, 0.7, 0.6, 0.8, 0.7, 0.6), cor=0.4):
    rng = np.random.default_rng(seed)
    x = rng.normal(3, 1, rows)
    factors = rng.multivariate_normal([0, 0], [[1, cor], [cor, 1]], rows)
    values = factors[:, [0, 0, 0, 1, 1, 1]] * loadings + rng.normal(2, 0.7, (rows, 6))
    return pd.DataFrame(values, columns=list("abcdeh")).assign(x=x)


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from([0, 0.15]))
def test_likelihood_is_that_of_the_rows_and_has_its_gradient(seed, missing):
    rng, data = np.random.default_rng(seed), scores(seed, 60)[[*"abc", "x"]]
    data[[*"abc"]] = data[[*"abc"]].mask((rng.random((60, 3)) < missing) & [False, True, True])
    spec = sem("f =~ a + l*b + l*c\nf ~ x\nb ~~ c", data, meanstructure=True, empty=True).spec
    density = SemDensity(spec)
    point = density.starts[:1] + rng.normal(0, 0.1, density.starts.shape[1])
    values, log_prior = density.decode(point)
    theta = spec.theta(values)
    p = dict(zip(spec.ram.structure.free, theta[0], strict=True))
    loadings = np.array([1, p["l"], p["l"]])
    covariance = p["f~~f"] * np.outer(loadings, loadings) + np.diag([p[f"{n}~~{n}"] for n in "abc"])
    covariance[[1, 2], [2, 1]] += p["b~~c"]
    means = np.outer(data.x * p["f~x"], loadings) + [p[f"{n}~1"] for n in "abc"]
    rows = zip(data[[*"abc"]].to_numpy(), means, data[[*"abc"]].notna().to_numpy(), strict=True)
    want = sum(stats.multivariate_normal(mean[k], covariance[np.ix_(k, k)]).logpdf(y[k]) for y, mean, k in rows)
    assert density(point) - log_prior == pytest.approx(want)
    steps = 1e-5 * np.eye(point.size)
    slopes = (density(point + steps) - density(point - steps)) / 2e-5
    np.testing.assert_allclose(density.with_gradient(point)[1][0], slopes, atol=1e-5)
    assert density.with_gradient(point)[0] == pytest.approx(density(point))
    curvature = (density.with_gradient(point + steps)[1] - density.with_gradient(point - steps)[1]) / 2e-5
    value, gradient, hessian = density.expanded(point[0], np.diag(steps))
    assert value == pytest.approx(density(point)[0])
    np.testing.assert_allclose(gradient / 1e-5, slopes, atol=1e-5)
    np.testing.assert_allclose(hessian / 1e-10, curvature, atol=1e-4 * np.abs(curvature).max())


@pytest.mark.parametrize("control", [None, {"adapt_delta": 0.8}], ids=["independence", "nuts"])
def test_a_regression_has_the_posterior_and_evidence_on_a_grid(control):
    data = scores(1, 12)
    priors = [prior("cauchy(0, 0.5)", coef="slope"), prior("exponential(1)", class_="sd")]
    fit = sem("a ~ slope*b", data, prior=priors, seed=1, control=control, chains=1 if control else 4, warmup=200)
    assert fit.backend == "collapsed" and ("NUTS" in fit.draws.sampler) == ("control" in fit.draws.reason) == bool(
        control
    )
    slope, sd = np.linspace(-4, 5, 901)[:, None], np.linspace(0.05, 6, 596)
    squares = 12 * np.var(data.a.to_numpy() - slope * data.b.to_numpy(), axis=1, keepdims=True)
    log_likelihood = -11 * np.log(sd * np.sqrt(2 * np.pi)) - np.log(12) / 2 - squares / (2 * sd**2)
    joint = log_likelihood + stats.cauchy.logpdf(slope, 0, 0.5) - sd
    weights = special.softmax(joint)
    for name, grid in (("slope", slope), ("sd_a", sd)):
        mean = np.sum(weights * grid)
        assert_near(fit.variables[name], mean, np.sqrt(np.sum(weights * (grid - mean) ** 2)))
    whole, null = (
        special.logsumexp(joint) + 2 * np.log(0.01),
        special.logsumexp(log_likelihood[400] - sd) + np.log(0.01),
    )
    assert marginal_likelihood(fit).log == pytest.approx(whole, abs=0.04)
    point, side = hypothesis(fit, ["slope = 0", "a~b > 0"]).table.log_BF10
    assert point == pytest.approx(whole - null, abs=0.04)
    assert side == pytest.approx(special.logit(weights[401:].sum() + weights[400].sum() / 2), abs=0.05)


@pytest.mark.parametrize(
    "covariances",
    ["a ~~ b + c + d; b ~~ c + d; c ~~ d", "a ~~ b + c; d ~~ b + c", "a ~~ t*b; c ~~ t*d", "a ~~ 0.3*b; b ~~ c"],
)
def test_the_joint_prior_integrates_to_one(covariances):
    spec = sem(covariances, scores(2), prior=prior("lkj(2)", class_="cor"), empty=True).spec
    density = SemDensity(spec, only=spec.names)
    mass = integral(Stream.adapted(density, np.random.default_rng(1)), 0.01, lambda done: None)
    ratio = mass.over(SemIntegrals(spec, 1, False)._share_left)
    assert abs(ratio.log) < 4.5 * ratio.error


def test_a_path_and_a_covariance_have_the_bayes_factors_of_the_models_without_them():
    data = scores(3, cor=0.2)
    for term in ("g ~ {}f", "g ~~ {}f"):
        free, null = (sem(f"{TWO}\n{term.format(how)}", data, seed=1) for how in ("p*", "0*"))
        row, models = hypothesis(free, "p = 0").table.iloc[0], bayes_factor(free, null)
        assert abs(row.log_BF10 - models.log) < 4.5 * np.hypot(row.log_BF_error, models.error)
    assert row.Hypothesis == "(cor_p) = 0"


def test_defined_effects_are_written_out():
    fit = sem("b ~ u*a; c ~ v*b + w*a; indirect := u*v; gap := u - v", scores(4), seed=1)
    table, draws = hypothesis(fit, ["indirect = 0", "indirect > 0.05", "gap = 0", "u = v"]).table, as_draws_df(fit)
    assert "not linear" in table.Note[0] and table.Estimate[0] == pytest.approx(np.mean(draws.u * draws.v))
    assert table["Post.Prob"][1] == pytest.approx(np.mean(draws.indirect > 0.05), abs=0.03)
    assert table.log_BF10[2] == table.log_BF10[3]


@pytest.mark.parametrize("first", [0.8, 0.03])
def test_signs_are_aligned_with_all_that_depends_on_them(first):
    data = scores(5, 400, (first, -0.8, 0.7, 0.8, 0.7, 0.6), cor=0.6)
    fit = cfa(TWO, data, std_lv=True, seed=1)
    b, c, between = (fit.scalars[name] for name in ("f=~b", "f=~c", "f~~g"))
    assert len({*np.sign(c).ravel()}) == 1
    assert (b * c < 0).all() and (c * between > 0).all()
    assert fit.scalars["f=~a"].mean() > 0


def test_results_do_not_depend_on_the_units():
    data = scores(6)
    plain, scaled = (cfa(TWO, table, seed=1).parameters for table in (data, data * [1e-6, 1, 1e6, 1e3, 1, 1, 1] + 100))
    np.testing.assert_allclose(plain.std_all, scaled.std_all, atol=0.01)


def test_a_growth_curve_is_the_mixed_model():
    rng = np.random.default_rng(7)
    wide = rng.normal(5, 1, (40, 1)) + rng.normal(0.5, 0.4, (40, 1)) * np.arange(3) + rng.normal(0, 0.5, (40, 3))
    model = "i =~ 1*a + 1*b + 1*c; s =~ 0*a + 1*b + 2*c; a ~~ e*a; b ~~ e*b; c ~~ e*c"
    shared = [prior("normal(0, 2)", class_="sd"), prior("lkj(2)", class_="cor")]
    fit = growth(
        model, pd.DataFrame(wide, columns=[*"abc"]), prior=[*shared, prior("normal(0, 5)", "Intercept")], seed=1
    )
    long = {"y": wide.ravel(), "t": np.tile(range(3), 40), "id": np.repeat(range(40), 3)}
    mixed = brm(
        "y ~ 0 + Intercept + t + (t | id)",
        long,
        prior=[*shared, prior("normal(0, 5)"), prior("normal(0, 2)", "sigma")],
        iter=20000,
        seed=1,
    )
    for ours, theirs in (("s~1", "b_t"), ("sd_s", "sd_id__t"), ("cor_i__s", "cor_id__Intercept__t"), ("sd_e", "sigma")):
        assert_near(fit.variables[ours], mixed.scalars[theirs].mean(), mixed.scalars[theirs].std(), sigmas=5)
    assert marginal_likelihood(fit).log == pytest.approx(marginal_likelihood(mixed).log, abs=0.05)


def test_priors_by_class_or_label():
    model, data = "f =~ a + l*b + c; d ~ f", scores(8)
    assert set(get_prior(model, data)["coef"]) == {"", "l", "f=~c", "d~f", "a", "b", "c", "d", "f"}
    spec = sem(
        model, data, prior=[prior("normal(1, 2)", "loading"), prior("normal(1, 0.1)", coef="l")], empty=True
    ).spec
    assert [str(spec.distributions[name]) for name in ("l", "f=~c")] == ["normal(1, 0.1)", "normal(1, 2)"]
    with pytest.raises(PriorError, match="no coef 'k'"):
        sem(model, data, prior=prior("normal(0, 1)", coef="k"))
    with pytest.raises(PriorError, match="no priors"):
        sem(model, data, "ML", prior=prior("normal(0, 1)"))


def test_models_of_other_variables_are_not_compared():
    data = scores(9)
    with pytest.raises(BermError, match="only one of them predicts d"):
        bayes_factor(*(cfa(model, data, empty=True) for model in ("f =~ a + b + c", "f =~ a + b + c + d")))


def test_both_signs_of_a_factor_with_a_useless_marker_are_found():
    data = scores(10, 60, (0, 0.8, 0.8, 0, 0, 0), cor=0)
    data["a"] -= np.polyval(np.polyfit(data.b, data.a, 1), data.b)
    mirrored = pd.concat([data, data.assign(a=-data.a)])  # by symmetry, both signs are equally probable
    with pytest.warns(BermWarning, match="opposite sign.*std_lv"):
        fit = cfa("f =~ a + l*b + l*c", mirrored, seed=1)
    assert np.mean(fit.scalars["l"] > 0) == pytest.approx(0.5, abs=0.05)
    density = SemDensity(fit.spec)
    found = peaks(density, np.random.default_rng(1))  # those that NUTS samples and weighs
    loadings = density.complete(np.array([one.metric.centre for one in found]), np.empty(0), None)["l"]
    assert sorted(np.sign(loadings)) == [-1, 1] and found[0].log_mass == pytest.approx(found[1].log_mass, abs=0.1)
