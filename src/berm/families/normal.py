import numpy as np
from scipy import stats

from berm.families.base import Family

FAMILY = Family(
    name="gaussian",
    link="identity",
    support="finite",
    in_support=np.isfinite,
    takes_se=True,
    distribution=stats.norm,
    mean=lambda mu, sigma: mu,
    to_normal=lambda y: y,
    log_jacobian=np.zeros_like,
)
