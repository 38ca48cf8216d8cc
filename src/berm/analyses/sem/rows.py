"""Each row's likelihood, with the latent variables integrated out."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from berm.analyses.sem.moments import Moments
from berm.analyses.sem.posterior import SemPosterior
from berm.arrays import Array, chunks
from berm.inference.loo import row_labels
from berm.inference.predict import log_lik_by_rows


def conditional(covariance: Array, wanted: Array, given: Array) -> tuple[Array, Array]:
    """The slopes, (batch, given, wanted), and the covariance that is left, of some normal variables given others."""
    across = covariance[:, given[:, None], wanted]
    slopes = np.linalg.solve(covariance[:, given[:, None], given], across)
    return slopes, covariance[:, wanted[:, None], wanted] - across.mT @ slopes


def given_exogenous(moments: Moments, covariance: Array) -> tuple[Array, Array]:
    """`conditional` for the modelled variables."""
    modelled, given = np.split(np.arange(moments.size), [moments.size - moments.exogenous])
    return conditional(covariance, modelled, given)


def moment_draws(fit: SemPosterior) -> tuple[Array, Array]:
    """The covariance and the mean of all variables, the observed ones first, under each draw.

    A model without means had them integrated out under flat priors, so they are drawn back from their posterior.
    """
    ram, moments = fit.ram, fit.ram.moments
    parts = (ram.implied(fit.theta[part])[2:] for part in chunks(fit.ndraws, 4 * ram.size**2))
    covariance, mean = map(np.concatenate, zip(*parts, strict=True))
    if not ram.structure.has_means:
        root = np.linalg.cholesky(given_exogenous(moments, covariance)[1] / moments.count)
        mean[:, : moments.size] = moments.mean
        mean[:, : root.shape[1]] += (root @ fit.rng("means").standard_normal((*root.shape[:2], 1)))[..., 0]
    return covariance, mean


def by_pattern(moments: Moments, rows: slice) -> Iterator[tuple[Array, Array]]:
    """For each pattern of missing values: its positions among `rows`, and the variables that it has."""
    patterns = moments.pattern_of[rows]
    for pattern in np.unique(patterns):
        yield np.flatnonzero(patterns == pattern), np.flatnonzero(moments.present[pattern])


@row_labels.register
def _row_labels(fit: SemPosterior) -> pd.Index:
    return fit.ram.origin.labels(fit.kept)


@log_lik_by_rows.register
def _log_lik_by_rows(fit: SemPosterior) -> Iterator[tuple[slice, Array]]:
    moments, (covariance, mean) = fit.ram.moments, moment_draws(fit)
    slopes, residual = given_exogenous(moments, covariance)
    size = residual.shape[1]
    for rows in chunks(moments.count, fit.ndraws * moments.size):
        gaps = moments.values[rows] - mean[:, None, : moments.size]
        gaps = gaps[..., :size] - gaps[..., size:] @ slopes
        log_lik = np.empty(gaps.shape[:2])
        for own, present in by_pattern(moments, rows):
            seen = present[present < size]
            root = np.linalg.cholesky(residual[:, seen[:, None], seen])
            distance = np.square(np.linalg.solve(root, gaps[:, own[:, None], seen].mT)).sum(axis=1)
            constant = np.log(math.sqrt(2 * math.pi) * np.diagonal(root, 0, 1, 2)).sum(axis=1, keepdims=True)
            log_lik[:, own] = -constant - distance / 2
        yield rows, log_lik
