import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from dense import assert_near, effects_design, simulate
from scipy import stats

from berm import (
    DataError,
    FormulaError,
    UnsupportedError,
    bf,
    brm,
    hypothesis,
    log_lik,
    posterior_epred,
    posterior_predict,
    prior,
    to_bambi,
)
from berm.densities.collapsed.density import Collapsed
from berm.model.spec import make_spec

R = json.loads((Path(__file__).parents[1] / "reference/effect_sizes.json").read_text())["fcor"]
DATA = simulate(3, rows=30).assign(row=np.random.default_rng(0).permutation(30))
SAME = DATA.subj.to_numpy()[:, None] == DATA.subj.to_numpy()
V = np.outer(DATA.s, DATA.s) * (0.6 * SAME + 0.4 * np.eye(30))
NORMAL = [prior("normal(0, 2)"), prior("normal(1, 2)", class_="Intercept")]


@pytest.mark.parametrize("groups", ["", "+ (x | subj)", "+ (1 | site) + (1 | row)", "+ (1 | item) + (0 + x | row)"])
@pytest.mark.parametrize("sigma", [None, 1.5])
def test_collapsed_model_is_the_dense_one(groups, sigma):
    fixed = [prior(f"constant({sigma})", class_="sigma")] if sigma and not groups else []
    formula = bf(f"y ~ x + fcor(V) {groups}", *[f"sigma = {sigma}"] * bool(sigma and groups))
    values = dict.fromkeys(make_spec(formula, DATA, data2={"V": V}).sds, 0.4)
    constants = [prior("constant(0.4)", class_="sd")] * bool(groups)
    spec = make_spec(formula, DATA, priors=NORMAL + fixed + constants, data2={"V": V})
    values |= dict.fromkeys(spec.cors, 0.0) | {"sigma": sigma or 0.8}
    density, rng = Collapsed(spec), np.random.default_rng(1)
    x = density.variances.encode({name: np.full(3000, value) for name, value in values.items()})

    z, covariance = effects_design(spec, values)
    marginal = 4 * spec.centred_x @ spec.centred_x.T + z @ covariance @ z.T + values["sigma"] ** 2 * V
    log_prior = density.variances.decode(x[:1]).log_density
    assert density(x[:1]) - log_prior == pytest.approx(stats.multivariate_normal(np.ones(30), marginal).logpdf(DATA.y))

    effects = [np.empty((3000, len(g.levels), len(g.coefs))) for g in spec.design.groupings]
    density.complete(x, np.zeros((3000, 0)), rng, effects)
    gain = np.linalg.solve(marginal, z @ covariance).T
    drawn = np.hstack([np.zeros((3000, 0)), *(one.reshape(3000, -1) for one in effects)])
    np.testing.assert_allclose(drawn.mean(axis=0), gain @ (DATA.y - 1), atol=4.5 * 0.4 / np.sqrt(3000))


@pytest.mark.parametrize("backend", ["collapsed", "pymc"])
def test_agrees_with_brms(backend):
    priors = [prior("normal(0, 1)", class_="Intercept"), prior("normal(0, 0.5)", class_="sd")]
    formula = bf("yi ~ 1 + (1 | study) + (1 | effect) + fcor(V)", "sigma = 1")
    fit = brm(formula, R["data"], prior=priors, data2={"V": R["V"]}, seed=1, backend=backend)
    for row in R["draws"]:
        assert_near(fit.variables[row["variable"]], row["mean"], row["sd"], sigmas=5)  # brms's error is a third of ours
    draws = log_lik(fit)
    assert (np.abs(draws.mean(axis=0) - R["log_lik"]) < 0.15 * draws.std(axis=0)).all()


def test_replications_have_the_covariance_and_bayes_factors_use_it():
    fit = brm(bf("y ~ 1 + fcor(V)", "sigma = 1"), DATA, prior=NORMAL[1], data2={"V": V}, seed=1)
    noise = (posterior_predict(fit) - posterior_epred(fit)) / DATA.s.to_numpy()
    np.testing.assert_allclose(np.cov(noise.T), V / np.outer(DATA.s, DATA.s), atol=0.11)
    free, null = (stats.multivariate_normal(np.full(30, m), V + v).logpdf(DATA.y) for m, v in ((1, 4), (0, 0)))
    assert hypothesis(fit, "Intercept = 0").table.log_BF10[0] == pytest.approx(free - null)
    assert len(fit.fitted(DATA[:2])) == 2
    with pytest.raises(UnsupportedError, match="new rows"):
        fit.predict(DATA[:2])
    with pytest.raises(UnsupportedError, match="fcor"):
        to_bambi(fit)


def test_an_incomplete_row_leaves_the_matrix_too():
    with pytest.warns(match="missing"):
        spec = make_spec("y ~ x + fcor(V)", DATA.assign(x=DATA.x.where(DATA.index != 4)), data2={"V": V})
    np.testing.assert_allclose(spec.design.fcor, np.delete(np.delete(V, 4, 0), 4, 1))


@pytest.mark.parametrize(
    ("formula", "matrix", "error", "message"),
    [
        ("y ~ fcor(W)", V, DataError, "needs data2"),
        ("y ~ fcor(V)", V[1:, 1:], DataError, "30 rows"),
        ("y ~ fcor(V)", np.ones((30, 30)), DataError, "positive definite"),
        ("y ~ fcor(V)", np.triu(V), DataError, "symmetric"),
        ("y | se(s) ~ fcor(V)", V, UnsupportedError, "no se"),
        ("y ~ x:fcor(V)", V, FormulaError, "term of its own"),
        ("y ~ (fcor(V) | subj)", V, FormulaError, "term of its own"),
    ],
)
def test_refusals(formula, matrix, error, message):
    with pytest.raises(error, match=message):
        make_spec(formula, DATA, data2={"V": matrix})


def test_a_matrix_out_of_step_with_the_rows_is_refused():
    data = DATA.assign(id=[f"e{i}" for i in range(30)])
    data2, formula = {"V": pd.DataFrame(V, data["id"], data["id"])}, bf("y ~ 1 + fcor(V)", "sigma = 1")
    fit = brm(formula, data, data2=data2, empty=True)
    with pytest.raises(DataError, match="rows in another order"):
        brm(formula, data.sort_values("y"), data2=data2, empty=True)
    with pytest.raises(DataError, match="their own fcor"):
        fit.update(newdata=data.sort_values("y"))
    np.testing.assert_allclose(fit.update(". ~ . + x", empty=True).spec.design.fcor, V)
