import numpy as np

from berm.families.base import Family, Parameters, is_count
from berm.families.links import PROBABILITY
from berm.families.maths import Maths, Tensor, log_choose


def log_density(m: Maths, y: Tensor, p: Parameters) -> Tensor:
    return log_choose(m, p.trials, y) + y * p.log_mu + (p.trials - y) * p.log_complement


def log_tail(m: Maths, y: Tensor, p: Parameters, upper: bool) -> Tensor:
    rest = np.maximum(p.trials - y, 1)
    tail = m.betainc(y + 1, rest, p.mu) if upper else m.betainc(rest, y + 1, m.exp(p.log_complement))
    return m.where(y < p.trials, m.log(tail), -np.inf if upper else 0.0)


FAMILY = Family(
    name="binomial",
    links=PROBABILITY,
    support="whole number from 0",
    in_support=is_count,
    log_density=log_density,
    log_tail=log_tail,
    draw=lambda rng, p: rng.binomial(p.trials.astype(int), p.mu),
    mean=lambda p: p.trials * p.mu,
    response="count",
    needs="trials",
)
