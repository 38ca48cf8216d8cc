import numpy as np

from berm.families.base import SIGMA, Family, is_positive
from berm.families.catalogue import gaussian

FAMILY = Family(
    name="lognormal",
    links=("identity", "inverse"),
    support="positive",
    in_support=is_positive,
    log_density=lambda m, y, p: gaussian.log_density(m, m.log(y), p) - m.log(y),
    log_tail=lambda m, y, p, upper: gaussian.log_tail(m, m.log(y), p, upper),
    draw=lambda rng, p: np.exp(gaussian.FAMILY.draw(rng, p)),
    mean=lambda p: np.exp(p.mu + p.sigma**2 / 2),
    dpars=(SIGMA,),
    log_scale=True,
    is_normal=True,
)
