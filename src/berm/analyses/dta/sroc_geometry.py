"""Regions and curves in ROC space. Pairs are (logit sensitivity, logit specificity) throughout."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from berm.arrays import Array

_LEAST_NEW_STUDIES = 40_000  # a 95% region then covers that to about 0.1%


@dataclass(frozen=True)
class Ellipse:
    """The pairs within a Mahalanobis distance of a centre."""

    centre: Array  # (2,)
    root: Array  # (2, 2): maps the unit circle to the outline

    @classmethod
    def holding(cls, pairs: Array, prob: float) -> "Ellipse":
        """The ellipse with the mean and covariance of `pairs` that holds the share `prob` of them.

        Its size comes from the pairs themselves. A chi-squared quantile would give too small a region with few
        studies, where uncertain sds make the tails heavy.
        """
        covariance = np.cov(pairs.T) + 1e-12 * np.eye(2)  # a prior may fix one of the two
        unit = cls(pairs.mean(axis=0), np.linalg.cholesky(covariance))
        return cls(unit.centre, unit.root * np.quantile(unit.distance(pairs), prob))

    def distance(self, pairs: Array) -> Array:
        """Below 1 inside the outline."""
        return np.hypot(*np.linalg.solve(self.root, (pairs - self.centre).T))

    def outline(self, points: int = 400) -> Array:
        angle = np.linspace(0, 2 * np.pi, points)
        return self.centre + np.column_stack([np.cos(angle), np.sin(angle)]) @ self.root.T


def new_studies(means: Array, sds: Array, cor: Array) -> Array:
    """True pairs of new studies, equally many for each draw of `means` (draws, 2), `sds` (draws, 2) and `cor`.

    The seed is fixed, so that a result always gives the same region and the same intervals.
    """
    first, other = np.random.default_rng(0).standard_normal((2, -(-_LEAST_NEW_STUDIES // len(cor)), len(cor)))
    deviations = np.stack([first, cor * first + np.sqrt(1 - cor**2) * other], axis=-1)
    return (means + sds * deviations).reshape(-1, 2)


def has_both(tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    """Whether each study has people both with and without the condition, and so a place in ROC space."""
    return (tp + fn > 0) & (fp + tn > 0)


def moses_littenberg(tp: Array, fp: Array, fn: Array, tn: Array) -> tuple[float, float] | None:
    """The intercept and slope of logit sensitivity on logit specificity by Moses, Shapiro and Littenberg (1993).

    They add 0.5 to every cell and regress D, the log diagnostic odds ratio, on S, the sum of the logits of the true
    and false positive rates, without weights. None where that gives no rising curve, or fewer than three studies have
    a place in ROC space.
    """
    complete = has_both(tp, fp, fn, tn)
    hits, alarms = (logit((yes + 0.5) / (yes + no + 1))[complete] for yes, no in ((tp, fn), (fp, tn)))
    if len(hits) < 3 or np.ptp(hits + alarms) < 1e-9:
        return None
    b, a = np.polyfit(hits + alarms, hits - alarms, 1)
    return (a / (1 - b), -(1 + b) / (1 - b)) if abs(b) < 1 - 1e-9 else None
