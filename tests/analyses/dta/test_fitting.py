"""The fitted models, against brms, lme4, simulation from the prior, and each other."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import special, stats

import berm
from berm import dta, prior

REFERENCE = json.loads((Path(__file__).parents[2] / "reference" / "dta.json").read_text())
STUDIES = pd.DataFrame(REFERENCE["data"])


def by_chain(values):
    return np.asarray(values).reshape(4, -1)


def mcse(values):
    return float(array_stats.mcse(by_chain(values), method="mean"))


def assert_as_in_brms(model, ours):
    rows = REFERENCE[model]["draws"]
    assert len(rows) == len(ours)
    for row, draws in zip(rows, ours, strict=True):
        assert abs(np.mean(draws) - row["mean"]) < 4.5 * np.hypot(mcse(draws), row["mcse_mean"]), row["variable"]
        assert np.std(draws) == pytest.approx(row["sd"], rel=0.1), row["variable"]


def assert_as_weighted(draws, values, weights):
    weights = weights / weights.sum()
    mean = weights @ values
    error = np.sqrt(2 * weights**2 @ (values - mean) ** 2)  # doubled for the chains' autocorrelation
    assert abs(draws.mean() - mean) < 4.5 * np.hypot(mcse(draws), error)


@pytest.fixture(scope="module")
def by_setting():
    return dta(STUDIES, covariates="setting", seed=1)


def test_a_covariate_in_the_bivariate_model_against_brms_and_lme4(by_setting):
    clinic, community = by_setting.groups["clinic"], by_setting.at({"setting": "community"})
    logits = ["logit_sensitivity", "logit_specificity"]
    fixed = [*(clinic[name] for name in logits), *(community[name] - clinic[name] for name in logits)]
    assert_as_in_brms("bivariate", [*fixed, clinic["sd_sensitivity"], clinic["sd_specificity"], clinic["cor"]])
    glmer = REFERENCE["glmer"]
    for draws, estimate, se in zip(fixed, glmer["estimate"].values(), glmer["se"].values(), strict=True):
        assert abs(draws.median() - estimate) < 0.3 * se
        assert 0.95 * se < draws.std() < 1.25 * se


def test_covariates_in_the_hsroc_model_against_the_nonlinear_formula_of_brms():
    covariates = {"threshold": "setting", "accuracy": ["setting", "age"], "shape": "setting"}
    priors = [prior("normal(0, 3)", nlpar="accuracy"), prior("normal(0, 0.75)", nlpar="shape")]
    result = dta(STUDIES, model="hsroc", covariates=covariates, prior=priors, seed=1)
    places = [("clinic", 0), ("community", 0), ("clinic", 1)]
    base, community, older = (result.at({"setting": setting, "age": age}) for setting, age in places)
    effect, slope = community - base, older - base
    ours = [base["threshold"], effect["threshold"], base["accuracy"], effect["accuracy"], slope["accuracy"]]
    assert_as_in_brms("hsroc", [*ours, base["shape"], effect["shape"], base["sd_threshold"], base["sd_accuracy"]])
    assert result.fit.backend == "collapsed"
    # The summary point is the model's own prediction for a typical study.
    rows = {"setting": ["community"] * 2, "age_centred": -STUDIES["age"].mean(), "status": [0.5, -0.5], "people": 1}
    expected = berm.posterior_epred(result.fit, rows, "NA")
    np.testing.assert_allclose(expected, np.column_stack([community["sensitivity"], 1 - community["specificity"]]))


def test_the_two_models_differ_only_by_their_priors():
    bivariate, hsroc = (dta(STUDIES, model=model, seed=1).draws for model in ("bivariate", "hsroc"))
    b = bivariate
    own = stats.norm.pdf(b[["logit_sensitivity", "logit_specificity"]], 0, 2).prod(axis=1) * (1 - b["cor"] ** 2)
    own *= stats.norm.pdf(b[["sd_sensitivity", "sd_specificity"]]).prod(axis=1)
    terms = ["threshold", "accuracy", "shape", "sd_threshold", "sd_accuracy"]
    other = stats.norm.pdf(b[terms], 0, [1.5, 3, 1, 0.75, 1.5]).prod(axis=1)
    jacobian = 1 / np.sqrt(1 - b["cor"] ** 2)  # of the HSROC terms in the bivariate ones
    for name in ["sensitivity", "specificity", "cor", "AUC", *terms]:
        assert_as_weighted(hsroc[name], b[name].to_numpy(), (other * jacobian / own).to_numpy())
    for name in ("sensitivity", "specificity"):
        assert abs(hsroc[name].median() - b[name].median()) < 0.25 * b[name].std()


def test_zero_cells_get_no_half_and_a_study_without_cases_informs_specificity_only():
    tables = pd.DataFrame([(20, 0, 3, 37), (15, 2, 0, 40), (0, 0, 4, 46)], columns=["TP", "FN", "FP", "TN"])
    result = dta(tables, study=None, seed=1)
    rows = result.fit.spec.design.data
    assert rows[["study", "diseased", "correct", "people"]].to_numpy().tolist() == [
        ["1", 1, 20, 20],
        ["1", 0, 37, 40],
        ["2", 1, 15, 17],
        ["2", 0, 40, 40],
        ["3", 0, 46, 50],
    ]
    assert not np.any(result.fit.draws.stats.get("diverging", 0))

    rng, count = np.random.default_rng(1), 600_000
    means, sds = rng.normal(0, 2, (2, count)), np.abs(rng.normal(size=(2, count)))
    cor, weights = 2 * rng.beta(2, 2, count) - 1, np.ones(count)
    for tp, fn, fp, tn in tables.to_numpy():
        first, second = rng.normal(size=(2, count))
        se, sp = special.expit(means + sds * [first, cor * first + np.sqrt(1 - cor**2) * second])
        weights *= se**tp * (1 - se) ** fn * sp**tn * (1 - sp) ** fp
    names = ["logit_sensitivity", "logit_specificity", "sd_sensitivity", "sd_specificity", "cor"]
    for name, values in zip(names, [*means, *sds, cor], strict=True):
        assert_as_weighted(result.draws[name], values, weights)


def test_screening_studies_of_a_million_people_are_as_their_observed_logits():
    rng = np.random.default_rng(1)
    sizes = rng.integers(10_000, 1_000_000, (15, 2))
    hits = rng.binomial(sizes, special.expit(rng.normal([2, 4], 1, (15, 2))))
    tables = pd.DataFrame(np.hstack([hits, sizes - hits]), columns=["TP", "TN", "FN", "FP"])
    draws = dta(tables, study=None, seed=1, backend="collapsed").draws[["logit_sensitivity", "logit_specificity"]]
    observed = special.logit(hits / sizes)
    assert (abs(draws.mean() - observed.mean(axis=0)) < 0.5 * stats.sem(observed)).all()
    np.testing.assert_allclose(draws.std(), stats.sem(observed), rtol=0.2)


def test_tests_in_the_same_studies_are_compared_within_them():
    rng, count = np.random.default_rng(1), 12
    logits = rng.normal(0.5, 1, (2, count, 1)) + rng.normal([0, 0.5], 0.25, (2, count, 2))
    tp, tn = rng.binomial(2000, special.expit(logits))
    labels = {"study": np.repeat(range(count), 2), "test": ["old", "new"] * count}
    data = pd.DataFrame(labels | {"TP": tp.ravel(), "TN": tn.ravel()}).eval("FN = 2000 - TP").eval("FP = 2000 - TN")
    result = dta(data, test="test", seed=1)
    gain = result.groups["new"] - result.groups["old"]
    # With studies this large, the answer is nearly that of a paired t-test on the logits.
    for name, hits in (("sensitivity", tp), ("specificity", tn)):
        observed = np.diff(special.logit(hits / 2000)).ravel()
        assert abs(gain[f"logit_{name}"].mean() - observed.mean()) < 0.25 * stats.sem(observed)
        assert 0.9 < gain[f"logit_{name}"].std() / stats.sem(observed) < 1.4
    rows = {"study": [f"unseen{i}" for i in range(100)], "test": "new", "diseased": 1}
    unseen = berm.posterior_linpred(result.fit, rows, allow_new_levels=True)
    assert np.mean(unseen.var(axis=1, ddof=1) / result.groups["new"]["sd_sensitivity"] ** 2) == pytest.approx(1, 0.01)
    assert "studies of more than one test: 12" in repr(result)


def test_a_comparison_is_of_the_draws_in_pairs(by_setting):
    draws, comparison = by_setting.draws, by_setting.compare("clinic", "community", prob=0.9)
    difference = draws["specificity[clinic]"] - draws["specificity[community]"]
    row = comparison.table.loc["clinic vs community", "specificity difference"]
    want = [*difference.quantile([0.5, 0.05, 0.95]), (difference > 0).mean()]
    assert row[["Estimate", "l-90% CI", "u-90% CI", "Post.Prob"]].tolist() == pytest.approx(want)
    ratio = comparison.draws["clinic vs community", "DOR ratio"]
    np.testing.assert_allclose(ratio, draws["DOR[clinic]"] / draws["DOR[community]"])
    assert list(by_setting.compare().table.index.unique("pair")) == ["community vs clinic"]


def test_the_summary_shows_shared_parameters_once(by_setting):
    lines = {line.split()[0]: line.split()[1:] for line in repr(by_setting).splitlines()[::-1] if line.strip()}
    assert {"sensitivity[clinic]", "AUC[community]", "cor", "shape", "specificity_settingcommunity"} <= set(lines)
    assert "cor[clinic]" not in lines
    assert float(lines["DOR[clinic]"][0]) == pytest.approx(by_setting.draws["DOR[clinic]"].median(), abs=0.005)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda result: result.at(), "depends on setting, so choose among clinic, community"),
        (lambda result: result.at("Clinic"), "Did you mean 'clinic'"),
        (lambda result: result.at({"setting": "clinic", "age": 1}), "Unknown covariate 'age'"),
        (lambda result: result.compare("clinic"), "needs two groups"),
        (lambda result: result.sroc([0.5, 2], "clinic"), "fpr must lie"),
    ],
)
def test_an_unclear_question_is_refused(by_setting, call, message):
    with pytest.raises(berm.BermError, match=message):
        call(by_setting)
