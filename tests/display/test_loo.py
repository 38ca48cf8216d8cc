from dataclasses import replace

import numpy as np
import pytest
from exact_loo import meta_fit
from made_fits import made_fit, rows

from berm import BermError, BermWarning, kfold, loo, loo_compare, waic


def steady_fit(formula="y ~ 1", data=None, sigma=1.0):
    values = {"Intercept": np.random.default_rng(1).normal(2, 0.1, (4, 250)), "sigma": sigma}
    return made_fit(formula, rows() if data is None else data, values)


def test_a_reliable_result_prints_as_in_brms():
    result = loo(steady_fit())
    lines = [line.split() for line in repr(result).splitlines()]
    assert ["elpd_loo", f"{result.elpd:.1f}", f"{result.se:.1f}"] in lines
    assert "Computed from 1000 by 24 log-likelihood matrix." in repr(result)
    assert "All Pareto k estimates are good (k < 0.67)." in repr(result)


def test_high_k_names_the_row_of_the_data_and_the_remedy():
    data = rows()
    data.loc[0, "y"], data.loc[5, "y"] = np.nan, 80
    with pytest.warns(BermWarning, match="missing"):
        fit = steady_fit(data=data)
    with pytest.warns(BermWarning, match=r"1 of the 23 rows.*row 6 .*reloo=True"):
        result = loo(fit)
    assert result.pointwise["influence_pareto_k"].idxmax() == 5
    assert "(1, Inf) (very bad) 1 4.3% NA" in " ".join(repr(result).split())
    assert "MCSE of elpd_loo is NA." in repr(result)
    with pytest.warns(BermWarning, match="p_waic is above 0.4 for 1 of"):
        waic(fit)
    with pytest.warns(BermWarning, match="Pareto k"):
        loo_compare(result, result)


def test_a_formula_stays_text_in_html():
    html = loo(steady_fit("`<b>y` ~ 1", rows().rename(columns={"y": "<b>y"})))._repr_html_()
    assert "&lt;b&gt;y" in html
    assert "<b>y" not in html


def test_fits_and_results_compare_alike_with_the_best_first():
    wide, good = steady_fit(sigma=4), steady_fit()
    table = loo_compare(wide, good, model_names=["wide", "good"])
    assert table.equals(loo_compare(loo(wide), good, model_names=["wide", "good"]))
    assert list(table.index) == ["good", "wide"]
    assert table.loc["good", ["elpd_diff", "se_diff"]].tolist() == [0, 0]
    assert table.loc["wide", "elpd_diff"] == pytest.approx(loo(wide).elpd - loo(good).elpd)
    assert "se_p_waic" in loo_compare(wide, good, criterion="waic")


def test_what_cannot_be_compared_is_refused():
    fit = steady_fit()
    with pytest.warns(BermWarning, match="missing"):
        fewer = made_fit("y ~ x", rows().assign(x=lambda data: data["x"].mask(data.index < 2)))
    for other, message in [(fewer, "different rows"), (steady_fit("log(y) ~ 1"), "responses differ")]:
        with pytest.raises(BermError, match=message):
            loo_compare(fit, other)
    with pytest.raises(BermError, match="two or more"):
        loo_compare(fit)
    with pytest.raises(BermError, match="one criterion"):
        loo_compare(loo(fit), waic(fit))
    with pytest.raises(BermError, match="k_threshold"):
        loo(fit, k_threshold=float("nan"))


def test_kfold_results_compare_only_on_the_same_folds():
    result = kfold(meta_fit(), K=2)
    assert loo_compare(result, replace(result, folds=1 - result.folds))["elpd_diff"].tolist() == [0, 0]
    with pytest.raises(BermError, match="different folds"):
        loo_compare(result, kfold(meta_fit(), K=3))
