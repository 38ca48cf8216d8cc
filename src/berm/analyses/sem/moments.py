"""All that a normal likelihood needs of the data: the moments of each pattern of missing values."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from berm.arrays import Array


class Evaluation(NamedTuple):
    """Of a batch. The derivatives treat the covariance's entries as unrelated."""

    log_likelihood: Array
    by_covariance: Array
    by_mean: Array


class Moments:
    def __init__(self, values: Array, exogenous: int) -> None:
        """`values` is (rows, variables), NaN where missing. The last `exogenous` variables are complete, and given."""
        self.values, self.exogenous = values, exogenous
        self.count, self.size = values.shape
        self.mean, self.sd = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
        # All below is in standard units, so that variables of very different scales lose no precision.
        standard = np.nan_to_num((values - self.mean) / self.sd)
        self.pattern_of = pd.DataFrame(np.isnan(values)).groupby(list(range(self.size))).ngroup().to_numpy()
        self.counts = np.bincount(self.pattern_of).astype(float)
        rows = np.split(np.argsort(self.pattern_of, kind="stable"), np.cumsum(self.counts[:-1]).astype(int))
        self.present = np.array([~np.isnan(values[own[0]]) for own in rows])
        self.means = np.array([standard[own].mean(axis=0) for own in rows])
        self.scatters = np.array([np.atleast_2d(np.cov(standard[own].T, ddof=0)) for own in rows])
        self._both = self.present[:, :, None] & self.present[:, None, :]
        self._units = np.outer(self.sd, self.sd)

    @property
    def is_complete(self) -> bool:
        return bool(self.present.all())

    @cached_property
    def covariance(self) -> Array:
        """Over n, not n - 1. With missing values it is pairwise, which serves only for starting values."""
        products = self.scatters + self.means[:, :, None] * self.means[:, None, :]
        pairs = np.tensordot(self.counts, self._both, 1)
        return np.tensordot(self.counts, products, 1) / np.maximum(pairs, 1) * self._units

    @cached_property
    def _constant(self) -> float:
        return -float(self.counts @ self.present @ (np.log(self.sd) + math.log(2 * math.pi) / 2)) - self._of_exogenous

    @cached_property
    def _of_exogenous(self) -> float:
        given = self.covariance[self.size - self.exogenous :, self.size - self.exogenous :]
        return -self.count / 2 * float(np.linalg.slogdet(2 * math.pi * math.e * given)[1])

    @cached_property
    def _of_means(self) -> float:
        """What integrating the modelled variables' means adds, besides their part of the determinant."""
        modelled = self.size - self.exogenous
        given = (self.covariance / self._units)[modelled:, modelled:]
        return float(
            np.log(self.sd[:modelled] * math.sqrt(2 * math.pi / self.count)).sum() - np.linalg.slogdet(given)[1] / 2
        )

    def evaluate(
        self, covariance: Array, mean: Array | None, gradient: bool = False, means_integrated: bool = False
    ) -> Evaluation:
        """The log likelihood given the exogenous variables, for positive definite (batch, variables, variables).

        Without `mean`, (batch, variables), the means are the sample's; or, for complete data, `means_integrated` out
        under flat priors.
        """
        # A missing variable becomes an independent one of variance 1 that is always 0, and so adds nothing.
        standard = np.where(self._both, (covariance / self._units)[:, None], np.eye(self.size))
        sign, log_det = np.linalg.slogdet(standard)
        is_singular = ~((sign > 0) & np.isfinite(log_det))
        standard[is_singular] = np.eye(self.size)
        precision, scatters = np.linalg.inv(standard), self.scatters
        gaps = np.zeros((len(covariance), *self.means.shape))
        if mean is not None:
            gaps = self.present * (self.means - ((mean - self.mean) / self.sd)[:, None])
            scatters = scatters + gaps[..., None] * gaps[..., None, :]
        distance = np.sum(precision * scatters, axis=(2, 3))
        share = 1 - means_integrated / self.count
        terms = np.where(is_singular | (distance < 0), np.inf, share * log_det + distance)
        log_likelihood = self._constant + means_integrated * self._of_means - terms @ self.counts / 2
        if not gradient:
            return Evaluation(log_likelihood, np.empty(0), np.empty(0))
        by_covariance = np.einsum(
            "k,bkij->bij", self.counts / 2, (precision @ scatters @ precision - share * precision) * self._both
        )
        by_mean = np.einsum("k,bkij,bkj->bi", self.counts, precision, gaps)
        return Evaluation(log_likelihood, by_covariance / self._units, by_mean / self.sd)
