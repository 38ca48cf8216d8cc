import numpy as np

from berm.arrays import Array
from berm.families.base import PHI, Family, Parameters, probability
from berm.families.catalogue import beta
from berm.families.links import PROBABILITY
from berm.maths import Maths, Tensor


def log_density(m: Maths, y: Tensor, p: Parameters) -> Tensor:
    at_end = (y == 0) | (y == 1)
    inside = m.log1p(-p.zoi) + beta.log_density(m, np.where(at_end, 0.5, y), p)
    return m.where(at_end, m.log(p.zoi) + m.where(y == 1, m.log(p.coi), m.log1p(-p.coi)), inside)


def draw(rng: np.random.Generator, p: Parameters) -> Array:
    at_end, is_one = rng.random((2, *p.eta.shape))
    return np.where(at_end < p.zoi, is_one < p.coi, beta.FAMILY.draw(rng, p))


FAMILY = Family(
    name="zero_one_inflated_beta",
    links=PROBABILITY,
    support="from 0 to 1",
    in_support=lambda y: (y >= 0) & (y <= 1),
    log_density=log_density,
    draw=draw,
    mean=lambda p: p.zoi * p.coi + (1 - p.zoi) * p.mu,
    dpars=(
        PHI,
        probability("zoi", favours=lambda y: np.where(y % 1 == 0, 1, -1)),
        probability("coi", 0.5, lambda y: 1 * (y == 1) - (y == 0)),
    ),
    reads_mu=lambda y: y % 1 != 0,
    has_atoms=True,
)
