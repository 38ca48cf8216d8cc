"""Bayes factors against closed forms, quadrature and dense algebra."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from dense import conditional, meta_grid, simulate
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

import berm
from berm import bayes_factor, brm, hypothesis, marginal_likelihood, prior


def one_row(estimate, se, text="normal(0, 1)", **bounds):
    return brm("y | se(s) ~ 1", {"y": [estimate], "s": [se]}, prior=prior(text, "Intercept", **bounds), seed=1)


def cells(estimates, se=0.2, text="normal(0, 1)"):
    data = {"y": estimates, "s": [se] * len(estimates), "g": list("abcd"[: len(estimates)])}
    return brm("y | se(s) ~ 0 + g", data, prior=prior(text), seed=1)


def row(fit, text, **options):
    return hypothesis(fit, text, **options).table.iloc[0]


def assert_bf(result, want, slack=1e-6):
    assert result["log_BF_error"] <= 0.011
    assert abs(result["log_BF10"] - want) <= slack + 4.5 * result["log_BF_error"]


@pytest.mark.parametrize(
    ("estimate", "text", "bounds", "bf01"),
    [
        (0.6, "normal(0, 1)", {}, 1.829e-7),
        (0.1, "normal(0, 1)", {"lb": 0}, 3.646),
        (0.2, "normal(0, 1)", {}, 1.387),
        (0.2, "normal(0, 100)", {}, 135.3),
    ],
)
def test_point_nulls_with_a_closed_form(estimate, text, bounds, bf01):
    result = hypothesis(one_row(estimate, 0.1, text, **bounds), "Intercept = 0")
    assert result.table["Evid.Ratio"][0] == pytest.approx(bf01, rel=4e-4)
    assert text in repr(result)
    assert text in result.sentences[0]


def test_a_bayes_factor_beyond_the_range_of_floats_prints():
    result = hypothesis(one_row(5, 0.1), "Intercept = 0")
    assert result.table["log_BF10"][0] == pytest.approx(1235.32, abs=0.005)
    log10 = (stats.norm.logpdf(5, 0, math.sqrt(1.01)) - stats.norm.logpdf(5, 0, 0.1)) / math.log(10)
    assert f"{10 ** (log10 - 536):.3f}e536" in repr(result)
    assert "e-537" in repr(result)


def test_a_null_on_a_bound_has_no_star_and_one_beyond_it_is_refused():
    fit = one_row(0.1, 0.1, lb=0)
    assert row(fit, "Intercept = 0")["Star"] == ""
    with pytest.raises(berm.BermError, match="outside"):
        hypothesis(fit, "Intercept = -0.1")


def test_a_flat_prior_gives_an_estimate_and_the_line_to_add():
    fit = brm("y ~ x + f", simulate(1), prior=prior("normal(0, 1)", coef="fb"), seed=1)
    flat = row(fit, "x = 0")
    assert flat["CI.Lower"] < flat["Estimate"] == pytest.approx(fit.scalars["b_x"].mean())
    assert math.isnan(flat["log_BF10"])
    assert 'prior("normal(0, s)", class_="b", coef="x")' in flat["Note"]
    one_sided = row(fit, "fc > 0")
    assert math.isnan(one_sided["log_BF10"])
    assert one_sided["Post.Prob"] == pytest.approx((fit.scalars["b_fc"] > 0).mean(), abs=0.03)
    with pytest.raises(berm.PriorError, match="flat"):
        marginal_likelihood(fit)


def test_flat_priors_on_untested_parameters_cancel():
    fits = [
        brm("y ~ x + f", simulate(1), prior=[prior(t), prior("normal(0, 1)", coef="fb")], seed=1)
        for t in ("", "normal(0, 1000)")
    ]
    assert_bf(row(fits[0], "fb = 0"), row(fits[1], "fb = 0", error=0.001)["log_BF10"], 0.003)


def test_the_intercept_is_tested_under_its_induced_prior():
    x, y = np.array([9.0, 10, 11]), np.array([1.0, 1.4, 1.5])
    priors = [prior("normal(0, 1)"), prior("normal(0, 1)", "Intercept")]
    fit = brm("y | se(s) ~ x", {"x": x, "y": y, "s": [0.3] * 3}, prior=priors, seed=1)
    variances = 1 / (np.array([3, 2]) / 0.09 + 1)
    means = variances * [y.sum(), y[2] - y[0]] / 0.09
    posterior = stats.norm(means @ [1, -10], np.sqrt(variances @ [1, 100]))
    assert_bf(row(fit, "Intercept = 0"), stats.norm(0, np.sqrt(101)).logpdf(0) - posterior.logpdf(0))


def test_a_joint_null_and_its_redundant_spellings():
    fit = cells([0.3, -0.1])
    for text in ("ga = 0 & gb = 0", "ga = gb = 0", "ga + gb = 0 & 2 * ga = gb & ga = 0"):
        assert row(fit, text)["Evid.Ratio"] == pytest.approx(7.816, rel=1e-4)
    with pytest.raises(berm.BermError, match="never hold"):
        hypothesis(fit, "ga = 0 & ga = 1")


def test_posterior_odds_and_the_bayes_factor_are_told_apart():
    result = row(one_row(0, 1, "normal(1, 1)"), "Intercept > 0")
    assert result["Evid.Ratio"] == pytest.approx(3.171, abs=5e-4)
    assert math.exp(result["log_BF10"]) == pytest.approx(0.598, abs=5e-4)


def test_a_direction_that_every_draw_shares_has_a_finite_bayes_factor():
    table = hypothesis(one_row(1, 0.1), ["Intercept > 0", "Intercept < 0", "Intercept = 1"]).table
    z = 100 / math.sqrt(101)
    assert list(table["log_BF10"][:2]) == pytest.approx([-special.log_ndtr(-z), special.log_ndtr(-z)])
    assert list(table["CI.Level"]) == pytest.approx([0.9, 0.9, 0.95])
    assert list(table["Star"]) == ["*", "", ""]


def test_the_prior_is_carried_through_pairwise_differences():
    estimates = dict(zip("abc", [0.5, 0.2, -0.3], strict=True))
    fit = cells(list(estimates.values()))
    for first, second in itertools.combinations("abc", 2):
        posterior = stats.norm((estimates[first] - estimates[second]) / 1.04, math.sqrt(2 / 26))
        assert_bf(row(fit, f"g{first} = g{second}"), stats.norm(0, math.sqrt(2)).logpdf(0) - posterior.logpdf(0))


@pytest.mark.parametrize(
    ("text", "density"),
    [("cauchy(0, 0.707)", stats.cauchy(0, 0.707)), ("double_exponential(0, 0.1)", stats.laplace(0, 0.1))],
)
@pytest.mark.parametrize("gap", [0, 6])
def test_a_difference_under_priors_that_are_not_normal(text, density, gap):
    x = np.linspace(-200, 200, 400_001)
    first, second = (stats.norm.pdf(x, estimate, 0.4) for estimate in (0.5, 0.1))
    prior_density = density.pdf(x) * density.pdf(x - gap)
    shifted = stats.norm.pdf(x - gap, 0.1, 0.4)
    posterior = np.trapezoid(prior_density * first * shifted, x) / np.prod(
        [np.trapezoid(density.pdf(x) * one, x) for one in (first, second)]
    )
    assert_bf(
        row(cells([0.5, 0.1], 0.4, text), f"ga - gb = {gap}"),
        math.log(np.trapezoid(prior_density, x) / posterior),
        1e-3,
    )


def test_an_interval_null_in_each_spelling():
    posterior = stats.norm(0.3 / 1.04, math.sqrt(1 / 26))
    want = special.logit(np.ptp(posterior.cdf([-0.1, 0.1]))) - special.logit(np.ptp(stats.norm.cdf([-0.1, 0.1])))
    fit = cells([0.3, -0.1])
    for text in ("-0.1 < ga < 0.1", "abs(ga) < 0.1", "ga > -0.1 & exp(ga) < exp(0.1)"):
        assert_bf(row(fit, text), want)
    assert_bf(row(fit, "abs(ga) > 0.1"), -want)
    assert_bf(row(fit, "ga^2 < 0.01"), want)


@pytest.mark.parametrize("estimates", [[0.1, 0.3, 0.4], [3.0, 0.0, -3.0], [-2.0, 0.0, 2.0]])
def test_an_order_constraint(estimates):
    sd, b = math.sqrt(1 / 26), np.linspace(-6, 6, 24001)
    za, zb, zc = ((b - estimate / 1.04) / sd for estimate in estimates)
    below, above = special.log_ndtr(za), special.log_ndtr(-zc)
    inside = special.logsumexp(stats.norm.logpdf(zb) + below + above)
    outside = special.logsumexp(
        stats.norm.logpdf(zb) + np.logaddexp(special.log_ndtr(-za), below + special.log_ndtr(zc))
    )
    for text in ("ga < gb < gc", "gc > gb & gb > ga & gc > ga"):
        assert_bf(row(cells(estimates), text), inside - outside + math.log(5), 1e-3)


def test_what_cannot_be_vouched_for_gets_a_bound_or_a_reason():
    fit = cells([3.0, 2.0])
    far = hypothesis(fit, "ga^3 * gb > 0")
    assert math.isnan(far.table["log_BF10"][0])
    assert "at least extreme" in far.table["Evidence"][0]
    assert 10 < far.outcomes[0].verdict.bound < -special.log_ndtr(-2 / 1.04 * math.sqrt(26))
    ratio = row(fit, "ga / gb = 1")
    assert ratio["Estimate"] == pytest.approx(0.5, abs=0.03)
    assert "not linear" in ratio["Note"]
    assert "impossible" in row(fit, "ga < gb & gb < ga")["Note"]


STUDIES = pd.DataFrame({"y": [0.1, 0.5, 0.9, 0.35, -0.1, 0.6], "s": [0.2, 0.15, 0.3, 0.1, 0.25, 0.2], "id": range(6)})
MU, TAU = np.linspace(-6, 6, 2401), np.linspace(0, 6, 1201)


def meta(mu="cauchy(0, 0.707)", tau="normal(0, 1)", seed=1, **options):
    return brm(
        "y | se(s) ~ 1 + (1 | id)", STUDIES, prior=[prior(mu, "Intercept"), prior(tau, "sd")], seed=seed, **options
    )


@pytest.fixture(scope="module")
def joint():
    """Likelihood times prior, on the grid."""
    return np.exp(meta_grid(STUDIES.y, STUDIES.s, MU, TAU)) * np.outer(
        stats.cauchy.pdf(MU, 0, 0.707), stats.halfnorm.pdf(TAU)
    )


def volume(surface):
    return np.trapezoid(np.trapezoid(surface, TAU), MU)


def test_a_meta_analysis_against_quadrature(joint):
    fit, total = meta(), volume(joint)
    evidence = marginal_likelihood(fit)
    assert abs(evidence.log - math.log(total)) < 4.5 * evidence.error < 0.045
    assert_bf(
        row(fit, "Intercept = 0"), math.log(stats.cauchy.pdf(0, 0, 0.707) * total / np.trapezoid(joint[1200], TAU))
    )
    no_tau = math.log(stats.halfnorm.pdf(0) * total / np.trapezoid(joint[:, 0], MU))
    assert_bf(row(fit, "Intercept = 0", class_="sd", group="id"), no_tau)
    small = np.trapezoid(np.trapezoid(joint[:, :21], TAU[:21]), MU) / total
    assert_bf(
        row(fit, "id__Intercept < 0.1", class_="sd"), special.logit(small) - special.logit(stats.halfnorm.cdf(0.1))
    )
    prior_share = integrate.quad(lambda t: stats.halfnorm.pdf(t) * stats.cauchy.sf(2 * t, 0, 0.707), 0, 10)[0]
    share = volume(joint * np.heaviside(np.round(MU[:, None] - 2 * TAU, 9), 0.5)) / total
    assert_bf(
        row(fit, "b_Intercept / sd_id__Intercept > 2", class_=None),
        special.logit(share) - special.logit(prior_share),
        2e-3,
    )


def test_each_level_is_tested_under_scope(joint):
    fit, y, se = meta(), STUDIES.y[2], STUDIES.s[2]
    tau = np.maximum(TAU, 1e-9)
    pull, sd = tau**2 / (tau**2 + se**2) * (y - MU[:, None]), tau * se / np.hypot(tau, se)
    table = hypothesis(fit, "Intercept > 0", scope="ranef", group="id").table
    assert list(table["Group"]) == list("012345")
    assert_bf(table.iloc[2], special.logit(volume(joint * stats.norm.cdf(pull / sd)) / volume(joint)), 1e-3)
    own = hypothesis(fit, "Intercept > 0.2", scope="coef").table.iloc[2]
    prior_grid = np.outer(stats.cauchy.pdf(MU, 0, 0.707), stats.halfnorm.pdf(TAU))
    prior_share = volume(prior_grid * stats.norm.cdf((MU[:, None] - 0.2) / tau)) + stats.cauchy.sf(6, 0, 0.707)
    share = volume(joint * stats.norm.cdf((MU[:, None] + pull - 0.2) / sd)) / volume(joint)
    assert_bf(own, special.logit(share) - special.logit(prior_share), 2e-3)
    assert "infinite prior density" in row(fit, "Intercept = 0", scope="ranef")["Note"]


def test_a_prior_without_density_at_the_bound_still_tests_it():
    fit = meta(tau="inv_gamma(1, 0.15)")
    common = brm("y | se(s) ~ 1", STUDIES, prior=prior("cauchy(0, 0.707)", "Intercept"), seed=1)
    compared = bayes_factor(fit, common, error=0.003)
    assert_bf(row(fit, "id__Intercept = 0", class_="sd"), compared.log, 4.5 * compared.error)


def mixed(formula, data=None, seed=1, **options):
    data = simulate(7, 150, 12) if data is None else data
    classes = set(berm.get_prior(formula, data)["class"])
    priors = [prior("lkj(2)" if name == "cor" else "normal(0, 1)", name) for name in sorted(classes)]
    return brm(formula, data, prior=priors, seed=seed, **options)


@pytest.mark.parametrize(
    ("full", "null", "text", "class_"),
    [
        ("y ~ x + (x | subj)", "y ~ x + (x || subj)", "subj__Intercept__x = 0", "cor"),
        ("y ~ x + (x | subj)", "y ~ x + (1 | subj)", "subj__x = 0", "sd"),
        (
            "y ~ f + (f | subj)",
            "y ~ f + (f || subj)",
            "subj__Intercept__fb = subj__Intercept__fc = subj__fb__fc = 0",
            "cor",
        ),
        ("y ~ x + f + (1 | subj) + (1 | item)", "y ~ x + (1 | subj) + (1 | item)", "fb = 0 & fc = 0", "b"),
    ],
)
def test_savage_dickey_and_marginal_likelihoods_agree(full, null, text, class_):
    compared = bayes_factor(mixed(full), mixed(null))
    assert_bf(row(mixed(full), text, class_=class_), compared.log, 4.5 * compared.error)


@pytest.mark.parametrize(
    "text", ["normal(1, 2)", "cauchy(0, 1)", "gamma(2, 3)", "lognormal(0, 1)", "uniform(0, 3)", "beta(2, 2)"]
)
def test_every_prior_integrates_to_one_when_the_data_say_nothing(text):
    data = simulate(1, 12).assign(s=1e7)
    priors = [prior(text, lb=0.2, ub=5), prior(text, "sd", ub=4), prior(text, "Intercept"), prior("lkj(1.5)", "cor")]
    evidence = marginal_likelihood(brm("y | se(s) ~ x + (f | subj)", data, prior=priors, seed=1, empty=True))
    assert abs(evidence.log - stats.norm.logpdf(data.y, 0, 1e7).sum()) < 4.5 * evidence.error < 0.045


def test_a_null_far_in_the_tail_against_dense_quadrature():
    data = simulate(8, 40, 5).assign(y=lambda d: d.y + 20 * (d.x - 2))
    priors = [prior("normal(0, 10)"), *(prior("normal(0, 3)", name) for name in ("Intercept", "sd", "sigma"))]

    def evidence(formula):
        spec = brm(formula, data, prior=priors if "x" in formula else priors[1:], empty=True).spec
        sds, sigmas = np.linspace(0, 14, 57), np.exp(np.linspace(-1.2, 3.2, 75))
        logs = np.array([[conditional(spec, {"sd_subj__Intercept": sd, "sigma": s})[0] for sd in sds] for s in sigmas])
        logs += stats.halfnorm.logpdf(sds, 0, 3) + (stats.halfnorm.logpdf(sigmas, 0, 3) + np.log(sigmas))[:, None]
        return logs.max() + math.log(np.trapezoid(np.trapezoid(np.exp(logs - logs.max()), sds), np.log(sigmas)))

    want = evidence("y ~ x + (1 | subj)") - evidence("y ~ 1 + (1 | subj)")
    assert want > 100
    assert_bf(row(brm("y ~ x + (1 | subj)", data, prior=priors, seed=1), "x = 0"), want, 5e-3)


def test_the_same_fit_gives_the_same_number_in_any_order():
    texts = ["x = 0", "fb > 0", "fb * fc > 0", "fc = 0"]
    fit = mixed("y ~ x + f + (x | subj)")
    forward = hypothesis(fit, texts).table
    assert forward.equals(hypothesis(fit, texts).table)
    backward = hypothesis(mixed("y ~ x + f + (x | subj)"), texts[::-1]).table
    assert list(forward["log_BF10"]) == list(backward["log_BF10"][::-1])


def test_the_spread_over_seeds_agrees_with_the_reported_error():
    data = berm.datasets.simulate_erp(seed=1).iloc[::4]
    texts = [
        "b_typepositive = 0",
        "b_typepositive < 0",
        "sd_subj__typepositive = 0",
        "cor_subj__Intercept__typepositive > 0",
    ]
    tables = [hypothesis(mixed("LPP ~ type + (type | subj)", data, seed), texts, None).table for seed in range(20)]
    logs, errors = (np.array([table[key] for table in tables]) for key in ("log_BF10", "log_BF_error"))
    scaled = np.sum((logs - logs.mean(axis=0)) ** 2 / errors**2, axis=0)
    assert (stats.chi2.ppf(0.001, 19) < scaled).all()
    assert (scaled < stats.chi2.ppf(0.999, 19)).all()


def test_models_of_different_rows_or_responses_are_not_compared():
    data = simulate(1)
    data.loc[[3, 8], "x"] = np.nan
    with pytest.warns(berm.BermWarning, match="missing"):
        fewer = mixed("y ~ x", data)
    with pytest.raises(berm.BermError, match=r"different rows.*4, 9"):
        bayes_factor(mixed("y ~ 1", data), fewer)
    with pytest.raises(berm.BermError, match="responses differ"):
        berm.post_prob(mixed("rt ~ 1", data), mixed("log(rt) ~ 1", data))


def test_post_prob_weighs_the_evidence_by_the_prior():
    fits = [one_row(0.2, 0.1, text) for text in ("normal(0, 1)", "constant(0)", "normal(0.3, 0.1)")]
    evidence = stats.norm.pdf(0.2, [0, 0, 0.3], np.hypot(0.1, [1, 0, 0.1])) * [0.2, 0.5, 0.3]
    table = berm.post_prob(*fits, prior_prob=[0.2, 0.5, 0.3], model_names=list("abc"))
    assert table["Post.Prob"].to_dict() == pytest.approx(dict(zip("abc", evidence / evidence.sum(), strict=True)))
    assert bayes_factor(fits[1], fits[0]).bf == pytest.approx(1.387, abs=5e-4)


def test_evidence_does_not_depend_on_the_back_end_or_its_draws():
    unsampled = meta(backend="pymc", empty=True)
    assert marginal_likelihood(unsampled) == marginal_likelihood(meta())


def test_prior_sensitivity_matches_the_closed_form_at_each_width():
    result = berm.prior_sensitivity(one_row(0.2, 0.1), "Intercept = 0", [100, 0.1, 1])
    widths = np.array([0.1, 1, 100])
    want = stats.norm.logpdf(0.2, 0, np.hypot(0.1, widths)) - stats.norm.logpdf(0.2, 0, 0.1)
    assert list(result.table["log_BF10"]) == pytest.approx(want)
    assert list(result.table["Estimate"]) == pytest.approx(0.2 * widths**2 / (widths**2 + 0.01), abs=0.01)
    assert len(result.plot().axes) == 2


def test_prior_sensitivity_can_vary_another_prior_and_agrees_with_a_refit():
    table = berm.prior_sensitivity(meta(), "Intercept = 0", vary="sd_id__Intercept").table
    assert table["Width"][0] == pytest.approx(0.1)
    assert_bf(table.iloc[0], row(meta(tau="normal(0, 0.1)"), "Intercept = 0", error=0.002)["log_BF10"], 0.006)


def test_the_plot_marks_both_ordinates():
    (axes,) = hypothesis(cells([0.5, 0.2]), {"Equal cells": "2 * ga = 2 * gb"}).plot().axes
    dots = [line.get_ydata()[0] for line in axes.lines if line.get_marker() == "o"]
    assert dots == pytest.approx([stats.norm.pdf(0, 0, math.sqrt(8)), stats.norm.pdf(0, 0.6 / 1.04, math.sqrt(8 / 26))])
    assert axes.get_xlabel() == "Equal cells"


@pytest.mark.parametrize(
    ("bf", "words"),
    [
        (2.9, "anecdotal evidence for H1"),
        (1 / 3.1, "moderate evidence for H0"),
        (11, "strong evidence for H1"),
        (1 / 31, "very strong evidence for H0"),
        (101, "extreme evidence for H1"),
    ],
)
def test_labels(bf, words):
    assert berm.evidence_label(math.log(bf)) == words


def test_rope_and_p_direction():
    fit, posterior = cells([0.3, -0.1]), stats.norm(0.3 / 1.04, math.sqrt(1 / 26))
    assert berm.p_direction(fit).loc["b_ga", "pd"] == pytest.approx(posterior.sf(0), abs=0.02)
    assert berm.p_direction(fit).loc["b_gb", "Direction"] == "negative"
    share = berm.rope(fit, range=(-0.2, 0.1)).loc["b_ga", "ROPE_Percentage"]
    assert share == pytest.approx((posterior.cdf(0.1) - 0.025) / 0.95, abs=0.025)


def test_a_prior_on_its_own():
    half = prior("cauchy(0, 0.3)", "sd")
    assert (half.cdf(0.3), half.quantile(0.5), half.pdf(-1)) == pytest.approx((0.5, 0.3, 0))
    assert prior("lkj(2)", "cor").pdf([0, 0.5]) == pytest.approx([0.75, 0.5625])
    assert len(berm.plot_prior([half, prior("normal(0, 1)", lb=0)]).axes) == 2


PIECES = ["ga", "gb", "0", "1", "-2.5", "=", "<", ">", "&", "+", "-", "*", "/", "^", "(", ")", "abs(", "exp(", "log("]


@pytest.fixture(scope="module")
def bounded_cells():
    data = {"y": [0.3, 0.1], "s": [0.4, 0.4], "g": ["a", "b"]}
    return brm("y | se(s) ~ 0 + g", data, prior=[prior("normal(0, 1)"), prior("normal(0, 1)", coef="gb", lb=0)], seed=1)


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=4), st.sampled_from("=<>"), st.sampled_from(PIECES[:5]))
@settings(max_examples=300, derandomize=True, deadline=None)
def test_any_text_gives_a_result_or_a_berm_error(bounded_cells, left, sign, right):
    try:
        result = hypothesis(bounded_cells, f"{' '.join(left)} {sign} {right}", error=0.1)
    except berm.BermError:
        return
    assert math.isfinite(result.table["log_BF10"][0]) or result.table["Note"][0]
    assert repr(result)


def test_a_levels_thresholds_under_scope_are_those_of_coef():
    data = simulate(1).assign(y=lambda d: d.row % 3 + 1)
    fit = brm("y ~ x + (1 | item)", data, "cumulative", prior("normal(0, 1)"), sample_prior="only", seed=1)
    table = hypothesis(fit, "Intercept[2] > 0", scope="coef").table
    assert list(table["Estimate"]) == pytest.approx(list(berm.coef(fit)["item"]["Intercept[2]"]["Estimate"]))


def test_draws_that_contradict_the_integral_give_no_bayes_factor():
    fit = one_row(0, 1)
    fit.draws.parameters["Intercept"][:] = np.abs(fit.draws.parameters["Intercept"])
    result = row(fit, "Intercept > 0")
    assert math.isnan(result["log_BF10"])
    assert "several modes" in result["Note"]


def test_a_sentence_states_its_level_exactly():
    assert "97.5% CrI" in hypothesis(one_row(0.2, 0.1), "Intercept = 0", alpha=0.025).sentences[0]


def test_a_uniform_prior_widens_past_bounds_that_repeat_its_ends():
    table = berm.prior_sensitivity(one_row(0.2, 0.1, "uniform(-1, 1)", lb=-1, ub=1), "Intercept = 0", [10]).table
    assert_bf(table.iloc[0], -math.log(20) - stats.norm.logpdf(0.2, 0, 0.1))


def test_a_constant_is_not_beyond_itself():
    assert row(one_row(0.2, 0.1, "constant(0)"), "Intercept > 0")["Post.Prob"] == 0


def test_a_joint_null_that_equates_two_group_effects_has_no_bayes_factor():
    text = "b_Intercept + r_id[1,Intercept] = 0 & b_Intercept + r_id[2,Intercept] = 0"
    assert "infinite prior density" in row(meta(), text, class_=None)["Note"]


def test_the_sign_of_a_product_has_a_bayes_factor_far_in_the_tail():
    data = {"y": [0.8, 1.0], "s": [0.1, 0.1], "u": [1, 0], "v": [0, 1]}
    fit = brm("y | se(s) ~ 0 + u + v", data, prior=prior("normal(0, 1)"), seed=1)
    negative = stats.norm.cdf(-np.array([8, 10]) / np.sqrt(1.01))
    table = hypothesis(fit, ["u * v > 0", "u * v < 0"]).table
    np.testing.assert_allclose(table.log_BF10, np.array([-1, 1]) * np.log(negative.sum()), atol=0.04)
