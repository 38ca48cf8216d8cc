"""The chi-square tests and fit indices of a maximum-likelihood fit, under lavaan's names."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from berm.analyses.sem.information import MomentSpace
from berm.analyses.sem.optimiser import Likelihood, inverse
from berm.analyses.sem.references import Fitted, baseline, baseline_df, baseline_jacobian, fitted, saturated
from berm.arrays import Array


class Statistic(NamedTuple):
    chisq: float
    df: int
    scale: float = 1.0  # the statistic's mean over df, were the model true

    @property
    def scaled(self) -> "Statistic":
        return Statistic(self.chisq / self.scale if self.df else self.chisq, self.df)

    @property
    def excess(self) -> float:
        return self.chisq - (self.scale * self.df if self.df else 0)

    @property
    def pvalue(self) -> float:
        return float(special.chdtrc(self.df, self.chisq)) if self.df else math.nan


def fit_measures(likelihood: Likelihood, theta: Array, trace: float | None) -> dict[str, float]:
    """`trace`, for MLR, is that of the inverse information times the scores' products."""
    space, moments, count = likelihood.space, likelihood.ram.moments, likelihood.ram.moments.count
    model, best, null = fitted(moments, *likelihood.moments(theta)), saturated(moments), baseline(moments)
    test, null_test = (
        Statistic(_at_least_zero(2 * (best.log_likelihood - own.log_likelihood)), df)
        for own, df in ((model, space.size - len(theta)), (null, baseline_df(moments)))
    )
    deviance = -2 * model.log_likelihood
    measures = {"npar": len(theta), "ntotal": count, **_tests(test, null_test), **_indices(test, null_test, count)}
    measures |= {
        "logl": model.log_likelihood,
        "unrestricted.logl": best.log_likelihood,
        "aic": deviance + 2 * len(theta),
        "bic": deviance + math.log(count) * len(theta),
        "bic2": deviance + math.log((count + 2) / 24) * len(theta),
        "srmr": srmr(space, model, best),
    }
    if math.isnan(best.log_likelihood):
        return measures
    if trace is not None:
        whole = _trace(space, best, None)
        test = _rescaled(test, whole - trace)
        null_test = _rescaled(null_test, whole - _trace(space, null, baseline_jacobian(space)))
        scaled = _tests(test.scaled, null_test.scaled) | _indices(test.scaled, null_test.scaled, count)
        # lavaan's interval takes the unscaled statistic, with its mean for df.
        scaled |= _rmsea(test.chisq, test.scale * test.df if test.df else 0, 1, count)
        measures |= {f"{name}.scaled": value for name, value in scaled.items()}
        measures |= {"chisq.scaling.factor": test.scale, "baseline.chisq.scaling.factor": null_test.scale}
    if not moments.is_complete and space.is_covered:
        jacobians = space.jacobian(likelihood.ram, theta), baseline_jacobian(space)
        test, null_test = _as_if_complete(space, best, (model, null), jacobians, robust=trace is not None)
    elif trace is None or not moments.is_complete:
        return measures
    return measures | {f"{name}.robust": value for name, value in _indices(test, null_test, count).items()}


def srmr(space: MomentSpace, model: Fitted, best: Fitted) -> float:
    """Bentler's, with the means if the model has them. Exogenous moments count, with residuals of zero."""
    moments, sd = space.moments, np.sqrt(np.diag(best.covariance))
    residuals = [
        ((best.covariance - model.covariance) / np.outer(sd, sd))[np.triu(moments.present.T @ moments.present)]
    ]
    if len(space.means):
        residuals.append((best.mean - model.mean) / sd)
    return float(np.sqrt(np.mean(np.concatenate(residuals) ** 2)))


def _at_least_zero(value: float) -> float:
    return float(np.maximum(value, 0))  # keeps NaN


def _rescaled(test: Statistic, mean: float) -> Statistic:
    return test._replace(scale=mean / test.df if test.df and mean > 0 else math.nan)


def _trace(space: MomentSpace, at: Fitted, jacobian: Array | None) -> float:
    """For a model that is linear in the moments. Differences of traces scale the test of Yuan and Bentler (2000)."""
    information = space.information(at.covariance, at.mean, observed=True, jacobian=jacobian)
    return float(np.trace(np.linalg.solve(information, space.score_products(at.covariance, at.mean, jacobian))))


def _as_if_complete(
    space: MomentSpace, best: Fitted, models: tuple[Fitted, ...], jacobians: tuple[Array, ...], robust: bool
) -> list[Statistic]:
    """Each model's misfit to the saturated moments, with its mean: FIML-C of Zhang and Savalei (2023)."""
    at = best.covariance, best.mean
    observed, complete = space.information(*at, observed=True), space.information(*at, observed=False, complete=True)
    # Their version 3 allows for data that are not normal, and version 6 does not.
    products, whole, tests = space.score_products(*at) if robust else observed, np.linalg.inv(observed), []
    for model, jacobian in zip(models, jacobians, strict=True):
        precision, gap = inverse(model.covariance), best.mean - model.mean
        log_ratio = np.linalg.slogdet(model.covariance)[1] - np.linalg.slogdet(best.covariance)[1]
        misfit = np.sum(precision * (best.covariance + np.outer(gap, gap))) + log_ratio - len(gap)
        left = whole - jacobian @ inverse(jacobian.T @ observed @ jacobian) @ jacobian.T
        test = Statistic(_at_least_zero(space.moments.count * misfit), space.size - jacobian.shape[1])
        tests.append(_rescaled(test, float(np.sum((left @ complete) * (products @ left)))))
    return tests


def _tests(test: Statistic, null: Statistic) -> dict[str, float]:
    return {
        f"{prefix}{name}": getattr(own, name)
        for prefix, own in (("", test), ("baseline.", null))
        for name in ("chisq", "df", "pvalue")
    }


def _indices(test: Statistic, null: Statistic, count: int) -> dict[str, float]:
    excess = _at_least_zero(test.excess)
    cfi = 1.0 if excess < 1e-8 else 1 - excess / float(np.maximum(excess, null.excess))
    tli = 1 - test.excess * null.df / (null.excess * test.df) if test.df and null.df and null.excess else 1.0
    return {"cfi": cfi, "tli": tli, **_rmsea(test.scaled.chisq, test.df, test.scale, count)}


def _rmsea(chisq: float, df: float, scale: float, count: int) -> dict[str, float]:
    """With its 90% interval, and the tests that it is at most 0.05 and at least 0.08."""
    names = ("rmsea", "rmsea.ci.lower", "rmsea.ci.upper", "rmsea.pvalue", "rmsea.notclose.pvalue")
    if not df:
        return dict(zip(names, (0.0, 0.0, 0.0, math.nan, math.nan), strict=True))
    unit = count * df / scale
    ends = [0 if special.chdtr(df, chisq) <= tail else special.chndtrinc(chisq, df, tail) for tail in (0.95, 0.05)]
    close, far = special.chndtr(chisq, df, unit * np.array([0.05, 0.08]) ** 2)
    values = (*np.sqrt(np.array([_at_least_zero(chisq - df), *ends]) / unit), 1 - close, far)
    return dict(zip(names, map(float, values), strict=True))
