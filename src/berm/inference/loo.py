"""Each row's leave-one-out predictive density, estimated from the one fit by PSIS or by WAIC."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import singledispatch

import numpy as np
import pandas as pd

from berm.arrays import Array
from berm.errors import BermError, rows_named, warn
from berm.inference.predict import log_lik_by_rows, prepare
from berm.model.kinds import check_kind
from berm.model.posterior import Posterior, Sampled
from berm.running import progress_bar

K_LIMIT = 0.7
_FEWEST_DRAWS = 25  # the tail is a fifth of the draws at most, and its fit needs five
_FEWEST_IN_CHAIN = 6  # with fewer, half a chain has no autocorrelation to speak of


@dataclass(frozen=True, eq=False)
class Smoothed:
    """Pareto-smoothed importance sampling for some rows."""

    weights: Array  # (draws, rows); each column sums to one
    pareto_k: Array  # (rows,); infinite where the tail could not be fitted
    r_eff: Array  # (rows,): the likelihood's effective sample size, as a share of the draws


@singledispatch
def row_labels(fit: Sampled) -> pd.Index:
    """The user's index for the fitted rows. Each kind of fit registers its own."""
    raise NotImplementedError


@row_labels.register
def _of_regression(fit: Posterior) -> pd.Index:
    return fit.spec.design.origin.labels(fit.kept)


def check_posterior(fit: Sampled) -> None:
    check_kind(fit, Sampled)
    fit.check_one_data_set("Cross-validation")
    if fit.sample_prior == "only":
        raise BermError('The fit has sample_prior="only", so it has seen no data to leave out. Refit without that.')


def log_mean_exp(log_lik: Array) -> Array:
    """The log of each row's likelihood averaged over the draws, from (draws, rows)."""
    top = np.nan_to_num(log_lik.max(axis=0), nan=np.nan, neginf=0)
    with np.errstate(divide="ignore"):  # a held-out row can be impossible
        return top + np.log(np.exp(log_lik - top).mean(axis=0))


def pareto_limit(ndraws: int, k_threshold: float = K_LIMIT) -> float:
    """The largest Pareto k at which so many draws give a reliable estimate."""
    return min(k_threshold, 1 - 1 / math.log10(ndraws))


def smooth(log_lik: Array, chains: int) -> Smoothed:
    """The weights that take each row out of the posterior, from (draws, rows) with the chains laid end to end."""
    from arviz_stats.base import array_stats

    ndraws, count = log_lik.shape
    if ndraws < _FEWEST_DRAWS:
        raise BermError(f"Leave-one-out weights need at least {_FEWEST_DRAWS} draws, but the fit has {ndraws}.")
    by_row = np.ascontiguousarray(log_lik.T)
    likelihood = np.exp(by_row - by_row.max(axis=1, keepdims=True)).reshape(count, chains, -1)
    # A constant likelihood has equal weights, which are exact.
    varying = np.ptp(likelihood, axis=(1, 2)) > 1e-14
    r_eff, pareto_k = np.ones(count), np.where(varying, np.inf, 0)
    if varying.any() and ndraws // chains >= _FEWEST_IN_CHAIN:
        r_eff[varying] = array_stats.ess(likelihood[varying], method="mean") / ndraws
    r_eff[~np.isfinite(r_eff)] = 1
    # R rounds the tail's length up and ArviZ down, so ArviZ is given the efficiency that leads to R's length.
    tail = np.ceil(3 * np.sqrt(ndraws / r_eff))
    for_tail = 9 * ndraws / (tail + 0.5) ** 2
    log_weights = -by_row
    with np.errstate(all="ignore"):
        for i in np.flatnonzero(varying):
            with suppress(ValueError):  # a tail of equal values cannot be fitted
                smoothed, k = array_stats.psislw(by_row[i], r_eff=for_tail[i])  # it negates its input
                if np.isfinite(k) and not np.isnan(smoothed).any():
                    log_weights[i], pareto_k[i] = smoothed, k
    weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
    weights /= weights.sum(axis=1, keepdims=True)
    return Smoothed(weights.T, pareto_k, r_eff)


def psis_weights(fit: Posterior) -> Iterator[tuple[slice, Array]]:
    """For some rows at a time, their leave-one-out weights, (draws, rows). Warns at the end if any are unreliable."""
    pareto_k = []
    for rows, log_lik in _log_lik(fit):
        smoothed = smooth(log_lik, fit.sampling.chains)
        pareto_k.append(smoothed.pareto_k)
        yield rows, smoothed.weights
    if problem := high_k(fit, np.concatenate(pareto_k), pareto_limit(fit.ndraws)):
        warn(f"{problem} Their leave-one-out predictions may look better than they are.")


def loo_pit(fit: Posterior, resp: str | None = None) -> Array:
    """For each row, the probability of a response at most as large, given the other rows. Uniform if the model fits.

    A discrete or censored response takes a random share of its own probability.
    """
    check_posterior(fit)
    prediction = prepare(fit, resp=resp)
    prediction.one_response("loo_pit")
    pairs = zip(psis_weights(fit), prediction.by_rows("cdf"), strict=True)
    return np.concatenate([(weights * cdf).sum(axis=0) for (_, weights), (_, cdf) in pairs]).clip(0, 1)


def high_k(fit: Sampled, pareto_k: Array, limit: float) -> str:
    """A sentence that names the rows whose weights are unreliable, or nothing."""
    rows = fit.kept[pareto_k > limit]
    if not len(rows):
        return ""
    return (
        f"Pareto k is above {limit:.2g} for {len(rows)} of the {len(pareto_k)} rows of "
        f"'{fit.spec.title}': {rows_named(rows)}."
    )


def loo_terms(fit: Sampled) -> pd.DataFrame:
    """For each fitted row: `lpd`, `elpd` with its `mcse`, and the weights' `pareto_k`, `r_eff` and `ess`."""
    check_posterior(fit)
    if "loo" not in fit.cache:
        parts = [_loo_part(log_lik, smooth(log_lik, fit.sampling.chains)) for _, log_lik in _log_lik(fit)]
        fit.cache["loo"] = pd.concat(parts).set_axis(fit.kept)
    return fit.cache["loo"].copy()


def waic_terms(fit: Sampled) -> pd.DataFrame:
    """For each fitted row: `lpd`, and `elpd`, which is less by the variance of the log-likelihood."""
    parts = [(log_mean_exp(log_lik), log_lik.var(axis=0, ddof=1)) for _, log_lik in _log_lik(fit)]
    lpd, penalty = np.hstack(parts)
    return pd.DataFrame({"lpd": lpd, "elpd": lpd - penalty}, index=fit.kept)


def _loo_part(log_lik: Array, smoothed: Smoothed) -> pd.DataFrame:
    top, weights, r_eff = log_lik.max(axis=0), smoothed.weights, smoothed.r_eff
    likelihood = np.exp(log_lik - top)
    terms = weights * likelihood
    density = terms.sum(axis=0)
    with np.errstate(all="ignore"):
        elpd = top + np.log(density)
        relative_variance = np.square(terms / density - weights).sum(axis=0) / r_eff
    # Where the likelihood spans more than floats do, the product underflows and only logs will serve.
    if (lost := density < 1e-280).any():
        with np.errstate(divide="ignore"):
            elpd[lost] = log_mean_exp(np.log(weights[:, lost]) + log_lik[:, lost]) + math.log(len(log_lik))
    columns = {
        "lpd": top + np.log(likelihood.mean(axis=0)),
        "elpd": elpd,
        "mcse": np.sqrt(np.log1p(relative_variance)),  # the sd of the log of a lognormal with that variance
        "pareto_k": smoothed.pareto_k,
        "r_eff": r_eff,
        "ess": r_eff / np.square(weights).sum(axis=0),
    }
    return pd.DataFrame(columns)


def _log_lik(fit: Sampled) -> Iterator[tuple[slice, Array]]:
    check_posterior(fit)
    with progress_bar("Leaving rows out", fit.sampling.progress) as report:
        for rows, log_lik in log_lik_by_rows(fit):
            if (bad := ~np.isfinite(log_lik).all(axis=0)).any():
                where = rows_named(fit.kept[rows][bad])
                raise BermError(f"Some draws give {where} no finite log-likelihood. Check that the fit converged.")
            yield rows, log_lik
            report(rows.stop / len(fit.kept))
