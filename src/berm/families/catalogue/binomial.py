import numpy as np

from berm.families.base import Family, Parameters, is_count
from berm.families.links import PROBABILITY
from berm.maths import Maths, Tensor, log_choose


def log_sequence(m: Maths, hits: Tensor, misses: Tensor, p: Parameters) -> Tensor:
    """The log probability of hits and misses in one order."""
    if p.link.exact_log and p.link.exact_log_complement:
        return hits * p.log_mu + misses * p.log_complement
    # Under these links mu can reach 0 or 1, as a saturated psychometric curve does, or leave the range altogether.
    total = hits * m.log(m.where(hits > 0, p.mu, 1.0)) + misses * m.log1p(-m.where(misses > 0, p.mu, 0.0))
    return m.where(m.abs(p.mu - 0.5) <= 0.5, total, -np.inf)


def log_density(m: Maths, y: Tensor, p: Parameters) -> Tensor:
    return log_choose(m, p.trials, y) + log_sequence(m, y, p.trials - y, p)


def log_tail(m: Maths, y: Tensor, p: Parameters, upper: bool) -> Tensor:
    rest = np.maximum(p.trials - y, 1)
    tail = m.betainc(y + 1, rest, p.mu) if upper else m.betainc(rest, y + 1, m.exp(p.log_complement))
    return m.where(y < p.trials, m.log(tail), -np.inf if upper else 0.0)


FAMILY = Family(
    name="binomial",
    links=PROBABILITY,
    support="a whole number from 0",
    in_support=is_count,
    log_density=log_density,
    log_tail=log_tail,
    draw=lambda rng, p: rng.binomial(p.trials.astype(int), p.mu),
    mean=lambda p: p.trials * p.mu,
    response="count",
    needs="trials",
)
