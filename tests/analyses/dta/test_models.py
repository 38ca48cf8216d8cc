"""What is refused, and the formulas and priors that are built. Drawing from the prior alone keeps these quick."""

import numpy as np
import pandas as pd
import pytest

import berm
from berm import dta, prior

DATA = pd.DataFrame(
    {
        "study": ["Abe", "Boz", "Cruz", "Diaz"],
        "TP": [20, 15, 9, 30],
        "FP": [3, 0, 4, 8],
        "FN": [0, 2, 1, 5],
        "TN": [37, 40, 46, 60],
        "kit": ["x", "x", "y", "y"],
        "year": [1990, 2000, 2010, 2020],
    }
)


def unfitted(data=DATA, **options):
    return dta(data, seed=1, sample_prior="only", **options)


def priors(**options):
    return {name: row.text for name, row in unfitted(**options).fit.spec.prior_rows.items()}


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"TP": [20, -1, 9, 30]}, {}, "'TP' is negative in study 'Boz'"),
        ({"FN": [0.5, 2, 1, 5.5]}, {}, "'FN' is not a whole number in studies 'Abe', 'Diaz'"),
        ({"TN": [37, 40, None, 60]}, {}, "'TN' is missing in study 'Cruz'"),
        ({"FP": [3, "n/a", 4, 8]}, {}, "'FP' is not a count in study 'Boz'"),
        ({"FP": [3, np.inf, 4, 8]}, {}, "'FP' is not a count in study 'Boz'"),
        (dict.fromkeys(["TP", "FP", "FN", "TN"], (1, 1, 0, 1)), {}, "All four counts are zero in study 'Cruz'"),
        ({"study": ["Abe", "Abe", "Cruz", "Diaz"]}, {}, "more than one row in study 'Abe'.*test="),
        ({"study": ["Abe", "Abe", "Cruz", "Diaz"]}, {"test": "kit"}, "more than one row for one test in study 'Abe'"),
        ({"study": ["Abe", None, "Cruz", "Diaz"]}, {}, "no label in row 2"),
        ({"year": [1990, 2000, 2010, None]}, {"covariates": "year"}, "'year' is missing in study 'Diaz'"),
        ({"year": 2000}, {"covariates": "year"}, "the same in every row"),
        ({"year": [1, 1, 2, 2]}, {"test": "kit", "covariates": "year"}, "year_centred on sensitivity cannot be told"),
        ({"TP": 0, "FN": 0}, {}, "No study has people with the condition"),
        ({"TN": [1, 1, 0, 0], "FP": 0}, {"test": "kit"}, "No study with kit = y has people without"),
        ({}, {"study": "author"}, "no column 'author'.*study=None"),
        ({}, {"fp": "TP"}, "four different columns"),
        ({}, {"covariates": {"shape": "kit"}}, "Valid names: sensitivity, specificity"),
        ({}, {"covariates": 3}, "takes column names"),
        ({}, {"model": "HSROC"}, "Did you mean 'hsroc'"),
        ({}, {"covariate": "kit"}, "Did you mean 'covariates'"),
        ({}, {"model": "hsroc", "prior": prior("normal(0, 1)", "sd")}, "needs nlpar="),
        ({}, {"prior": prior("normal(0, 1)", coef="dose")}, "no coef 'dose'"),
    ],
)
def test_bad_input_is_refused_by_name(changes, options, message):
    with pytest.raises(berm.BermError, match=message):
        dta(DATA.assign(**changes), **options)


def test_a_stated_prior_replaces_only_the_defaults_that_it_covers():
    stated = [prior("normal(1, 1)", "Intercept"), prior("exponential(1)", "sd", nlpar="specificity")]
    assert priors(covariates={"sensitivity": "kit"}, prior=stated) == {
        "b_sensitivity_Intercept": "normal(1, 1)",
        "b_sensitivity_kity": "normal(0, 2)",
        "b_specificity_Intercept": "normal(1, 1)",
        "sd_study__sensitivity_Intercept": "normal(0, 1)",
        "sd_study__specificity_Intercept": "exponential(1)",
    }
    by_test = priors(model="hsroc", test="kit", prior=prior("normal(3, 1)", "Intercept", nlpar="accuracy"))
    assert by_test["b_accuracy_kitx"] == by_test["b_accuracy_kity"] == "normal(3, 1)"
    assert by_test["b_shape_Intercept"] == "normal(0, 1)"


def test_a_bound_alone_keeps_the_default_distribution():
    table = berm.get_prior("y ~ x", {"y": [1, 2, 4], "x": [1, 2, 3]}).iloc[:1].assign(lb="0")
    draws = unfitted(prior=table).draws["logit_sensitivity"]
    assert draws.min() > 0
    assert draws.mean() == pytest.approx(2 * np.sqrt(2 / np.pi), abs=0.1)


def test_a_covariates_origin_and_unit_do_not_matter():
    years = unfitted(covariates="year").at({"year": 2015})
    days = unfitted(DATA.assign(year=(DATA["year"] - 1900) * 365), covariates="year").at({"year": 115 * 365})
    np.testing.assert_allclose(years["logit_sensitivity"], days["logit_sensitivity"], atol=0.01)


@pytest.mark.parametrize("name", ["threshold", "people", "cut-off (größe)"])
def test_any_name_serves_for_a_test_or_a_covariate(name):
    data = DATA.assign(study=["Abe", "Boz", "Abe", "Boz"], kit=[1, 1, 2, 2], flag=[True, False, False, True])
    result = unfitted(data.rename(columns={"kit": name}), model="hsroc", test=name, covariates="flag")
    assert list(result.studies["group"]) == ["1, TRUE", "1, FALSE", "2, FALSE", "2, TRUE"]
    pd.testing.assert_frame_equal(result.at({name: 2, "flag": False}), result.groups["2, FALSE"])


def test_labels_stay_text_in_a_page():
    page = unfitted(DATA.assign(kit=["<b>", "<b>", "y", "y"]), test="kit")._repr_html_()
    assert "sensitivity[&lt;b&gt;]" in page
    assert "PRIOR alone" in page


def chosen(fit):
    table = berm.prior_summary(fit).query("source == 'user' and coef != ''")
    return set(zip(table["class"], table["nlpar"], table["prior"], strict=True))


def test_only_the_users_priors_are_marked_as_theirs():
    assert set(berm.prior_summary(unfitted().fit)["source"]) == {"default"}
    fit = unfitted(prior=prior("exponential(1)", "sd", nlpar="specificity")).fit
    assert chosen(fit) == chosen(fit.update(seed=2)) == {("sd", "specificity", "exponential(1)")}


def test_a_prior_given_to_update_replaces_the_defaults_that_it_covers():
    fit = unfitted().fit.update(prior=prior("normal(0, 9)", nlpar="sensitivity"))
    assert chosen(fit) == {("b", "sensitivity", "normal(0, 9)")}
    assert fit.spec.prior_rows["b_specificity_Intercept"].text == "normal(0, 2)"


def test_a_tests_i_squared_rests_on_the_sizes_of_its_own_studies():
    result = unfitted(DATA.assign(TP=[20, 15, 900, 3000]), test="kit")
    for label, sizes in (("x", [20, 17]), ("y", [901, 3005])):
        draws = result.groups[label]
        mean, between = draws["logit_sensitivity"], draws["sd_sensitivity"] ** 2
        within = (2 + np.exp(between / 2 + mean) + np.exp(between / 2 - mean)) * np.mean(1 / np.array(sizes))
        np.testing.assert_allclose(draws["I2_sensitivity"], between / (between + within))
