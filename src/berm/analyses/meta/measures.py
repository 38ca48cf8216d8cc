"""Effect sizes and their large-sample variances. Arguments have metafor's names, without the final i."""

import numpy as np
from scipy.special import gammaln

from berm.arrays import Array

Effect = tuple[Array, Array]


def _unbiasing(df: Array) -> Array:
    """Hedges' (1981) exact factor."""
    return np.exp(gammaln(df / 2) - gammaln((df - 1) / 2)) / np.sqrt(df / 2)


def mean_difference(m1: Array, sd1: Array, n1: Array, m2: Array, sd2: Array, n2: Array) -> Effect:
    return m1 - m2, sd1**2 / n1 + sd2**2 / n2


def standardised_mean_difference(m1: Array, sd1: Array, n1: Array, m2: Array, sd2: Array, n2: Array) -> Effect:
    df = n1 + n2 - 2
    g = _unbiasing(df) * (m1 - m2) / np.sqrt(((n1 - 1) * sd1**2 + (n2 - 1) * sd2**2) / df)
    return np.where(df > 1, g, np.nan), 1 / n1 + 1 / n2 + g**2 / (2 * (n1 + n2))


def log_ratio_of_means(m1: Array, sd1: Array, n1: Array, m2: Array, sd2: Array, n2: Array) -> Effect:
    return np.log(m1 / m2), (sd1 / m1) ** 2 / n1 + (sd2 / m2) ** 2 / n2


def standardised_mean_change(m1: Array, sd1: Array, m2: Array, sd2: Array, n: Array, r: Array) -> Effect:
    g = _unbiasing(n - 1) * (m1 - m2) / np.sqrt(sd1**2 + sd2**2 - 2 * r * sd1 * sd2)
    return np.where(n > 2, g, np.nan), (1 + g**2 / 2) / n


def fisher_z(r: Array, n: Array) -> Effect:
    return np.arctanh(r), 1 / (n - 3)


def log_odds(x: Array, m: Array) -> Effect:
    return np.log(x / m), 1 / x + 1 / m


def log_odds_ratio(a: Array, b: Array, c: Array, d: Array) -> Effect:
    return np.log(a * d / (b * c)), 1 / a + 1 / b + 1 / c + 1 / d


def log_risk_ratio(a: Array, b: Array, c: Array, d: Array) -> Effect:
    return np.log(a / (a + b) * (c + d) / c), b / a / (a + b) + d / c / (c + d)


def risk_difference(a: Array, b: Array, c: Array, d: Array) -> Effect:
    return a / (a + b) - c / (c + d), a * b / (a + b) ** 3 + c * d / (c + d) ** 3
