"""The saturated and the baseline model, between which fit indices place a model."""

import math
from typing import NamedTuple

import numpy as np

from berm.analyses.sem.information import MomentSpace, precisions
from berm.analyses.sem.moments import Moments
from berm.arrays import Array
from berm.errors import warn

_EM_STEPS, _EM_TOLERANCE, _SINGULAR = 5000, 1e-9, 1e-9


class Fitted(NamedTuple):
    """The observed variables' moments at a model's maximum."""

    covariance: Array
    mean: Array
    log_likelihood: float


def fitted(moments: Moments, covariance: Array, mean: Array) -> Fitted:
    return Fitted(covariance, mean, float(moments.evaluate(covariance[None], mean[None]).log_likelihood[0]))


def saturated(moments: Moments) -> Fitted:
    """Free means and covariances, by EM if values are missing. All NaN, with a warning, if EM finds no maximum."""
    if moments.is_complete:
        return fitted(moments, moments.covariance, moments.mean)
    units, shares = np.outer(moments.sd, moments.sd), moments.counts / moments.count
    covariance, mean = np.eye(moments.size), np.zeros(moments.size)
    for _ in range(_EM_STEPS):
        slopes = covariance @ precisions(moments, covariance * units, moments.present)
        gaps = (slopes @ (moments.means - mean)[..., None])[..., 0]
        shift = shares @ gaps
        change = np.tensordot(shares, slopes @ (moments.scatters @ slopes.mT - covariance), 1)
        change += (shares * gaps.T) @ gaps - np.outer(shift, shift)
        covariance, mean = covariance + (change + change.T) / 2, mean + shift
        least = np.linalg.eigvalsh(covariance)[0]
        if least < _SINGULAR:
            break
        if max(np.abs(change).max(), np.abs(shift).max()) < max(_EM_TOLERANCE * least, 1e-13):
            return fitted(moments, covariance * units, moments.mean + mean * moments.sd)
    warn("Too many values are missing to estimate the saturated model, so there is no chi-square test or fit index.")
    return Fitted(covariance * math.nan, mean * math.nan, math.nan)


def baseline(moments: Moments) -> Fitted:
    """Free means and variances. As in lavaan, only the exogenous variables covary."""
    is_given = np.arange(moments.size) >= moments.size - moments.exogenous
    covariance = np.where(np.outer(is_given, is_given), moments.covariance, np.diag(moments.sd**2))
    return fitted(moments, covariance, moments.mean)


def baseline_jacobian(space: MomentSpace) -> Array:
    """(moments, parameters): each parameter is a mean or a variance."""
    return np.eye(space.size)[:, np.concatenate([np.ones(len(space.means), bool), space.first == space.second])]


def baseline_df(moments: Moments) -> int:
    space = MomentSpace(moments, has_means=False)
    return int(np.sum(space.first != space.second))
