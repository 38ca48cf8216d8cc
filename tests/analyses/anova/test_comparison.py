import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from anova_data import experiment
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, special, stats

from berm import anova_bf
from berm.analyses.anova.comparison import Comparison
from berm.analyses.anova.model import GModel, Scales
from berm.analyses.anova.reading import read_design
from berm.analyses.anova.terms import factorial, model_space

WITHIN = {"dv": "y", "within": ["A", "B"], "subject": "subject"}


def dense_log_density(y, blocks, scales, log_g):
    """Rouder et al.'s integrand, from each term's columns."""
    y, x = y - y.mean(), np.hstack(blocks)
    x = x - x.mean(axis=0)
    g = np.exp(np.repeat(log_g, [block.shape[1] for block in blocks], axis=1))
    inner = x.T @ x + np.eye(x.shape[1]) / g[:, None]
    explained = np.linalg.solve(inner, x.T @ y) @ (x.T @ y) / (y @ y)
    prior = stats.invgamma.logpdf(np.exp(log_g), 0.5, scale=np.square(scales) / 2) + log_g
    determinant = np.linalg.slogdet(inner)[1] + np.log(g).sum(axis=1)
    return prior.sum(axis=1) - determinant / 2 - (len(y) - 1) / 2 * np.log1p(-explained)


def indicators(column):
    return pd.get_dummies(column).to_numpy(float)


def contrasts(column):
    return indicators(column) @ linalg.null_space(np.ones((1, column.nunique())))


def crossed(first, second):
    return np.einsum("ni,nj->nij", first, second).reshape(len(first), -1)


def on_grid(y, blocks, scales):
    axis = np.arange(-8, 30, 0.25)
    grid = np.stack(np.meshgrid(*[axis] * len(blocks)), axis=-1).reshape(-1, len(blocks))
    return special.logsumexp(dense_log_density(y, blocks, scales, grid)) + len(blocks) * np.log(0.25)


@settings(max_examples=12, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.integers(2, 4), st.sampled_from([0, 0.1]))
def test_density_is_the_dense_one(seed, levels, missing):
    data = experiment(seed, 12, (levels, 2), missing=missing)
    design = read_design(data, "y", None, ["A", "B"], "x", "subject")
    model = GModel(design, design.terms, Scales(0.4, 1.2, 0.3, {("B",): 0.9}))
    a, b, subject = contrasts(data.A), contrasts(data.B), indicators(data.subject)
    blocks = [
        subject,
        crossed(a, subject),
        crossed(b, subject),
        a,
        b,
        crossed(a, b),
        stats.zscore(data[["x"]].to_numpy()),
    ]
    log_g = np.random.default_rng(seed).normal(0, 2, (5, 7))
    want = dense_log_density(data.y.to_numpy(), blocks, [1.2, 1.2, 1.2, 0.4, 0.9, 0.4, 0.3], log_g)
    empty = -(len(data) / 2) * np.log(len(data))
    np.testing.assert_allclose(model(log_g) - empty, want, rtol=1e-7)


@pytest.mark.parametrize(("effect", "noise"), [(0.0, 1), (1, 1), (30, 0.1)])
@pytest.mark.parametrize("people", [2, 9])
def test_one_way_within_is_the_integral_on_a_grid(people, effect, noise):
    data = experiment(2, people, (3,), effect=effect, slopes=0, noise=noise)
    row = anova_bf(data, "y", within="A", subject="subject", seed=1).models.loc["A"]
    y, subject = data.y.to_numpy(), indicators(data.subject)
    want = on_grid(y, [subject, contrasts(data.A)], [1, 0.5]) - on_grid(y, [subject], [1])
    assert abs(row.log_BF10 - want) < 4.5 * row.log_BF_error + 1e-4


def test_an_unbalanced_mixed_design_with_a_covariate_agrees_with_bayesfactor():
    reference = json.loads((Path(__file__).parents[2] / "reference/anova_bayes_factors.json").read_text())
    result = anova_bf(reference["data"], **WITHIN, between="G", covariates="x", error=0.01, seed=1)
    assert len(result.models) == 38
    for want in reference["models"]:
        row = result.models.loc[" + ".join(want["terms"])]
        assert abs(row.log_BF10 - want["log"]) < 4 * np.hypot(row.log_BF_error, want["error"])


def test_shuffled_rows_renamed_levels_and_seeds_vary_as_the_errors_say():
    data, logs, errors = experiment(5, 14, (3, 2), missing=0.05), [], []
    for seed in range(16):
        rng = np.random.default_rng(seed)
        changed = data.assign(A=rng.permutation(["u", "v", "w"])[data.A], y=1e6 * (data.y + 50)).sample(
            frac=1, random_state=seed
        )
        result = anova_bf(changed, **WITHIN, seed=seed)
        assert result.models.log_BF_error.max() <= 0.005
        models = result.models.drop("Null model").sort_index()
        logs.append([*models.log_BF10, *result.effects.log_BF_incl])
        errors.append([*models.log_BF_error, *result.effects.log_BF_incl_error])
    ratios = np.std(logs, axis=0, ddof=1) / np.sqrt(np.mean(np.square(errors), axis=0))
    assert ((ratios > 0.45) & (ratios < 1.65)).all()  # the 99.9% range of an sd of 16


def test_people_who_differ_in_an_effect_give_no_strong_evidence_for_it():
    data = experiment(1, 16, (2, 2), effect=0, slopes=0, noise=2)
    data["y"] += np.where(data.subject < 8, 30, -20) * (data.A - 0.5)
    result = anova_bf(data, **WITHIN, seed=1)
    assert result.effects.log_BF_incl["A"] < np.log(3)
    assert "subject, A:subject, B:subject" in repr(result)


def test_scales_follow_their_terms_whatever_the_order_of_the_factors():
    data = experiment(4, 30, between=(2, 3))
    results = [
        anova_bf(data, "y", list(order), r_terms={"G": 0.2, "H": 1, "G:H": 0.5}, seed=1).models
        for order in ("GH", "HG")
    ]
    np.testing.assert_allclose(results[0].log_BF10, results[1].log_BF10, atol=0.015)
    assert results[0].log_BF10["G"] == pytest.approx(on_grid(data.y.to_numpy(), [contrasts(data.G)], [0.2]), abs=0.01)


def test_inclusion_over_all_and_over_matched_models():
    comparison = Comparison(model_space(factorial("AB"), []), np.log([1, 10, 1, 10, 1000]), np.zeros(5))
    row = comparison.effects.loc["A"]
    np.testing.assert_allclose(np.exp([row.log_BF_incl, row.log_BF_incl_matched]), [340, 10])
    np.testing.assert_allclose(row[["P(incl)", "P(incl|data)", "P(incl)_matched"]], [0.6, 1020 / 1022, 0.4])
    assert np.exp(comparison.models().log_BF_M["A + B + A:B"]) == pytest.approx(1000 / 22 * 4)


def test_null_terms_and_the_best_model_shift_the_reference():
    data = experiment(6, 40, between=(2, 2), effect=0.8)
    whole, held, best = (
        anova_bf(data, "y", ["G", "H"], seed=1, **more) for more in ({}, {"null": "G"}, {"compare_to": "best"})
    )
    assert list(held.effects.index) == ["H", "G:H"]
    assert held.models.log_BF10["H"] == pytest.approx(
        whole.models.log_BF10["G + H"] - whole.models.log_BF10["G"], abs=0.015
    )
    np.testing.assert_allclose(best.models.log_BF10, whole.models.log_BF10 - whole.models.log_BF10.max())


def test_posterior_draws_under_a_wide_prior_are_least_squares():
    data = experiment(7, 200, between=(3,), effect=1)
    design = read_design(data, "y", "G", None, "x", None)
    draws = GModel(design, design.terms, Scales(100, 1, 100)).draws(4000, np.random.default_rng(1), fitted=True)
    x = np.column_stack([indicators(data.G), data.x])
    beta, (squares,), *_ = np.linalg.lstsq(x, data.y)
    slope, error = draws.coefficients["x",][0], np.sqrt(squares / 196 * np.linalg.inv(x.T @ x)[-1, -1])
    assert abs(slope.mean() - beta[-1]) < 0.07 * error and slope.std() == pytest.approx(error, rel=0.06)
    np.testing.assert_allclose(draws.fitted.mean(axis=1), x @ beta, atol=0.03)
