"""Maximum likelihood against lavaan's values, closed forms and its own invariances."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from berm.analyses.sem.identification import check_identified
from berm.analyses.sem.ml import maximum_likelihood
from berm.analyses.sem.model import make_ram
from berm.analyses.sem.optimiser import Likelihood, _with_usual_signs
from berm.analyses.sem.references import saturated
from berm.errors import BermError, BermWarning

REFERENCE = json.loads((Path(__file__).parents[2] / "reference" / "sem_ml.json").read_text())
COMPLETE, HOLED = (pd.DataFrame(REFERENCE[name], dtype=float) for name in ("complete", "holed"))
FACTORS = "f =~ a1 + a2 + a3\ng =~ b1 + b2 + b3"


def ram_of(model, data=COMPLETE, function="sem", **options):
    return make_ram(
        model, data, function, **{"missing": "fiml" if data.isna().any(axis=None) else "listwise"} | options
    )


def fit(model, data=COMPLETE, robust=False, **options):
    return maximum_likelihood(ram_of(model, data, **options), robust)


def named(result):
    table = result.parameters
    return table.set_index(table.lhs + table.op + table.rhs)


def with_correlations(matrix, count=200):
    """Data that have exactly this covariance."""
    noise = np.random.default_rng(1).normal(size=(count, len(matrix)))
    white = np.linalg.qr(noise - noise.mean(axis=0))[0] * np.sqrt(count)
    return pd.DataFrame(white @ np.linalg.cholesky(matrix).T).add_prefix("y")


@pytest.mark.parametrize("name", REFERENCE["cases"])
def test_matches_lavaan(name):
    case = REFERENCE["cases"][name]
    data, robust = HOLED if case["missing"] == "fiml" else COMPLETE, case["estimator"] == "MLR"
    result = fit(case["model"], data, robust, function=case["function"], std_lv=case["std_lv"])
    want = pd.DataFrame(case["parameters"]).set_index("name").astype(float)
    pd.testing.assert_frame_equal(
        named(result).loc[want.index, want.columns], want, rtol=2e-4, atol=2e-4, check_names=False
    )
    required = {"chisq", "baseline.chisq", "cfi", "tli", "rmsea.ci.upper", "srmr", "bic2", "unrestricted.logl"}
    required |= {"chisq.scaled", "baseline.chisq.scaled", "cfi.scaled", "rmsea.scaled"} if robust else set()
    required |= {"cfi.robust", "rmsea.ci.upper.robust"} if robust or data is HOLED else set()
    assert required <= result.fit_measures.keys()
    # Without degrees of freedom lavaan leaves some indices undefined.
    keys = [key for key in result.fit_measures if case["fit"]["df"] or case["fit"][key] is not None]
    if robust and case["fit"]["df"] == 1 and case["fit"]["chisq.scaling.factor"] < 1:
        # lavaan gives up, and reports 0, when the statistic's mean is below 1.
        mean, upper = result.fit_measures["chisq.scaling.factor"], result.fit_measures["rmsea.ci.upper.scaled"]
        assert stats.ncx2.cdf(case["fit"]["chisq"], mean, len(data) * mean * upper**2) == pytest.approx(0.05, rel=1e-4)
        keys.remove("rmsea.ci.upper.scaled")
    expected = {key: np.nan if case["fit"][key] is None else case["fit"][key] for key in keys}
    assert {key: result.fit_measures[key] for key in keys} == pytest.approx(expected, rel=2e-5, abs=2e-4, nan_ok=True)


@pytest.mark.parametrize("seed", range(4))
def test_units_and_origins_change_no_standardised_result(seed):
    rng, model = np.random.default_rng(seed), FACTORS + "\nf ~ x1\ng ~ f + x2"
    data = (COMPLETE, HOLED)[seed % 2]
    moved = (data + rng.normal(0, 30, data.shape[1])) * 10 ** rng.uniform(-5, 5, data.shape[1])
    plain, scaled = (fit(model, own, robust=True) for own in (data, moved))
    rows, columns = plain.parameters.op != "~1", ["std_all", "std_all_upper"]
    np.testing.assert_allclose(scaled.parameters.loc[rows, columns], plain.parameters.loc[rows, columns], atol=1e-5)
    for name in ("chisq", "chisq.scaled", "cfi.robust", "srmr"):
        assert scaled.fit_measures[name] == pytest.approx(plain.fit_measures[name], rel=1e-5)


def test_observed_information_is_the_likelihoods_curvature():
    ram = ram_of("f =~ a1 + l*a2 + l*b1\nf ~ u + x1\nu ~ f + x2\nf ~ 1\na1 ~ 0*1", HOLED)
    theta = maximum_likelihood(ram, False).theta * 1.05
    likelihood, steps = Likelihood(ram), 1e-4 * np.eye(len(theta))
    corners = [(theta + a * steps[:, None] + b * steps).reshape(-1, len(theta)) for a in (1, -1) for b in (1, -1)]
    numerical = np.array([-1, 1, 1, -1]) @ [ram.log_likelihood(points) for points in corners] / 4e-8
    np.testing.assert_allclose(likelihood.information(theta, observed=True).ravel(), numerical, atol=2e-3, rtol=1e-5)


def test_saturated_model_of_monotone_data_is_a_regression():
    data = COMPLETE[["a1", "a2"]].assign(a2=COMPLETE.a2.where(COMPLETE.a1 < 4.5))
    slope, intercept = np.polyfit(*data.dropna().to_numpy().T, 1)
    best = saturated(ram_of("a1 ~~ a2", data).moments)
    assert best.mean[1] == pytest.approx(intercept + slope * data.a1.mean())
    assert best.covariance[0, 1] == pytest.approx(slope * data.a1.var(ddof=0))


def test_a_pair_never_seen_together_costs_a_degree_of_freedom():
    data = COMPLETE.assign(a1=COMPLETE.a1[:80], b1=COMPLETE.b1[80:])
    assert fit(FACTORS, data, robust=True).fit_measures["df"] == 7
    with pytest.raises(BermError, match="No row has both"):
        fit(FACTORS + "\na1 ~~ b1", data)


def test_negative_variance_is_flagged():
    data = with_correlations([[1, 0.8, 0.8], [0.8, 1, 0.5], [0.8, 0.5, 1]])
    with pytest.warns(BermWarning, match="Heywood case: the variance y0~~y0 is negative"):
        result = fit("f =~ y0 + y1 + y2", data)
    assert named(result).est["y0~~y0"] == pytest.approx(1 - 0.8 * 0.8 / 0.5)
    assert "Heywood" in repr(result)


def test_correlation_beyond_one_is_flagged():
    data = with_correlations(0.5 + np.kron(np.eye(2), [[0.5, -0.1], [-0.1, 0.5]]))
    with pytest.warns(BermWarning, match="f~~g is a correlation of 1.250"):
        fit("f =~ y0 + y1\ng =~ y2 + y3", data)


def test_a_likelihood_without_a_maximum_is_an_error():
    with pytest.raises(BermError, match=r"did not converge.*y0~~y0"):
        fit("f =~ y0 + y1 + y2", with_correlations([[1, 0.5, 0.5], [0.5, 1, 0], [0.5, 0, 1]]))


def test_a_mirrored_factor_is_turned_back():
    result = fit(FACTORS + "\ng ~ f\nf ~ x1", std_lv=True)
    mirrored = [name.startswith("f=~") or name in ("g~f", "f~x1") for name in result.ram.structure.free]
    turned = _with_usual_signs(result.ram, np.where(mirrored, -result.theta, result.theta))
    np.testing.assert_array_equal(turned, result.theta)


def test_a_large_fixed_covariance_finds_a_start():
    assert named(fit("a1 ~~ 5*a2")).est["a1~~a1"] > 1


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("f =~ a1 + a2", r"4 free parameters for 3 sample moments \(df = -1\).*three indicators"),
        ("f =~ NA*a1 + a2 + a3\ng =~ b1 + b2 + b3", r"determine f=~a1, f=~a2, f=~a3, f~~f, f~~g\. 'f' has no scale"),
        ("f =~ a1 + a2\ng =~ b1 + b2 + b3\nf ~~ 0*g", r"determine f=~a2, a1~~a1, a2~~a2, f~~f\."),
        (FACTORS + "\nf ~ g\ng ~ f", "f~g, g~f"),
        (FACTORS + "\nf ~ 1", "f~1"),
        ("u ~ 1*v\nv ~ 1*u", "loop that has no solution"),
    ],
)
def test_unidentified_models_are_refused(model, message):
    with pytest.raises(BermError, match=message):
        check_identified(ram_of(model))


def test_summary_has_lavaans_sections_and_numbers():
    case = REFERENCE["cases"]["exogenous fiml MLR"]
    lines = [line.split() for line in repr(fit(case["model"], HOLED, robust=True)).splitlines()]
    assert ["Test", "statistic", *(f"{case['fit'][key]:.3f}" for key in ("chisq", "chisq.scaled"))] in lines
    assert ["RMSEA", *(f"{case['fit'][f'rmsea{kind}']:.3f}" for kind in ("", ".scaled", ".robust"))] in lines
    headings = [line[-1] for line in lines if line and line[-1].endswith(":")]
    assert headings[-5:] == ["Variables:", "Regressions:", "Intercepts:", "Variances:", "Parameters:"]
    assert any(line[:4] == ["f", "~", "x1", "(p)"] for line in lines)


def test_estimates_survive_a_saturated_model_without_a_maximum():
    data = COMPLETE.assign(a1=COMPLETE.a1[:82], b1=COMPLETE.b1[80:])  # two complete rows
    with pytest.warns(BermWarning, match="no chi-square test"):
        result = fit(FACTORS, data, robust=True)
    assert np.isnan([result.fit_measures[name] for name in ("chisq", "cfi", "tli", "rmsea", "rmsea.ci.upper")]).all()
    assert np.isfinite(result.parameters.se).all()
    assert "NA" in repr(result)


def test_the_origin_of_time_changes_no_fit():
    def growth(origin):
        slopes = " + ".join(f"{origin + k}*t{k + 1}" for k in range(4))
        return fit(f"i =~ 1*t1 + 1*t2 + 1*t3 + 1*t4\ns =~ {slopes}", function="growth")

    near, far = growth(0), growth(70)
    assert far.fit_measures["chisq"] == pytest.approx(near.fit_measures["chisq"])
    assert named(far).se["s~1"] == pytest.approx(named(near).se["s~1"])
