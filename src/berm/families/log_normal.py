import numpy as np
from scipy import stats

from berm.families.base import Family

FAMILY = Family(
    name="lognormal",
    link="identity",
    support="positive",
    in_support=lambda y: y > 0,
    takes_se=False,
    distribution=lambda mu, sigma: stats.lognorm(sigma, scale=np.exp(mu)),
    mean=lambda mu, sigma: np.exp(mu + sigma**2 / 2),
    to_normal=np.log,
    log_jacobian=lambda y: -np.log(y),
)
