"""Normal rows whose covariance is sigma squared times fcor()'s matrix. Arrays are (rows, batch)."""

import numpy as np

from berm.arrays import Array
from berm.families.base import Parameters
from berm.maths import NUMPY


def given_the_other_rows(covariance: Array, y: Array, p: Parameters) -> Parameters:
    """Each row's conditional distribution, which cross-validation needs (Bürkner, Gabry and Vehtari 2021)."""
    precision = np.linalg.inv(covariance)
    own = np.diag(precision)[:, None]
    mu = y - precision @ (y - p.mu) / own
    return Parameters(NUMPY, p.link, eta=mu, sigma=p.sigma / np.sqrt(own))


def draw_correlated(covariance: Array, p: Parameters, rng: np.random.Generator) -> Array:
    return p.mu + p.sigma * (np.linalg.cholesky(covariance) @ rng.standard_normal(p.eta.shape))
