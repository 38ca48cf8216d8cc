"""Prior tables, designs, names, log likelihoods and means against brms's, from reference/families.R."""

import json
from pathlib import Path

import numpy as np
import pytest
from frontend_reference import reference_data
from pandas import DataFrame

import berm
from berm.maths import NUMPY
from berm.model.likelihood import RowData, distribution_parameters, linear_columns, log_likelihood
from berm.model.posterior import Draws, Posterior, effect_names
from berm.model.responses import expected_value
from berm.model.names import threshold_names

REFERENCE = json.loads((Path(__file__).parents[1] / "reference" / "families.json").read_text(encoding="utf-8"))
DATA = reference_data(REFERENCE)
LEVELS = np.arange(1, 7)
KNOWN = DataFrame(0.5 ** np.abs(LEVELS[:, None] - LEVELS), LEVELS, LEVELS)


def fingerprint(values):
    return np.sin(np.arange(1, len(DATA) + 1)) @ np.reshape(values, (len(DATA), -1))


def parameter_values(spec, named):
    """What the likelihood reads besides the linear predictors, from brms's variables."""
    values = dict(named)
    for response in spec.design.responses:
        prefix = f"b_{response.name}_" if response.name else "b_"
        values |= {name: named.get(f"{prefix}Intercept[{k}]") for k, name in enumerate(threshold_names(response), 1)}
    for simplex in (one for simplexes in spec.simplexes.values() for one in simplexes):
        shares = np.array([named[f"{simplex.name}[{k + 1}]"] for k in range(simplex.steps)])
        values |= dict(zip(simplex.breaks, shares / shares[::-1].cumsum()[::-1], strict=False))
    names = [response.name for response in spec.design.responses]
    cor = {(i, j): named[f"rescor__{names[i]}__{names[j]}"] for i, j in spec.rescor_partials}
    for (i, j), name in spec.rescor_partials.items():
        a, b = (cor[0, i], cor[0, j]) if i else (0, 0)  # enough for three responses
        values[name] = ((cor[i, j] - a * b) / np.sqrt((1 - a**2) * (1 - b**2)) + 1) / 2
    return values


def linear_predictors(design, named):
    linear = {
        one: sum((design.x[:, i] * named[f"b_{design.columns[i]}"] for i in linear_columns(one)), np.zeros(len(DATA)))
        for one in design.predictors
    }
    for grouping, z, codes in zip(design.groupings, design.z, design.codes, strict=True):
        for name, (level, effect) in effect_names(grouping).items():
            column = z[:, grouping.own_coefs[level, effect]]
            linear[grouping.effects[effect][0]] += named[name] * column * (codes == level)
    return list(linear.values())


def variable_names(fit):
    spec = fit.spec
    parameters = {name: np.full((1, 1), 0.5) for name in (*spec.distributions, *spec.cors)}
    effects = tuple(np.zeros((1, 1, len(g.levels), len(g.coefs))) for g in spec.design.groupings)
    return set(Posterior(spec, fit.sampling, "", "no", Draws(parameters, effects)).variables)


def assert_matches_brms(case):
    model = {
        "formula": berm.bf(*case["formula"], **dict(case["options"])),
        "data": DATA,
        "family": berm.brmsfamily(case["family"], **dict(case["links"])),
        "data2": {"known": KNOWN},
    }
    table = berm.get_prior(**model)
    assert [";".join(row) for row in table.drop(columns="source").to_numpy()] == case["priors"]
    fit = berm.brm(**model, prior=table, empty=True, chains=1, iter=2)
    assert fit.spec.distributions == berm.brm(**model, empty=True).spec.distributions
    if "x" in case:
        x = berm.model_matrix(**model)
        assert dict(zip(x.columns, fingerprint(x.to_numpy()), strict=True)) == pytest.approx(case["x"], abs=1e-8)
        assert list(x.columns) == list(case["x"])
    if "values" in case:
        assert variable_names(fit) == set(case["values"])
    if "log_lik" not in case:
        return
    spec, values, data = fit.spec, parameter_values(fit.spec, case["values"]), RowData.fitted(fit.spec.design)
    parameters = distribution_parameters(NUMPY, spec, linear_predictors(spec.design, case["values"]), values, data)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(log_likelihood(NUMPY, spec, parameters, values, data), case["log_lik"], rtol=1e-7)
        if "mean" in case:
            means = np.hstack([fingerprint(expected_value(spec, p, data)) for p in parameters])
            np.testing.assert_allclose(means, case["mean"], rtol=1e-6)


@pytest.mark.parametrize("case", REFERENCE["cases"], ids=lambda case: f"{case['family']} {'; '.join(case['formula'])}")
def test_model_is_that_of_brms(case):
    assert_matches_brms(case)
