from dataclasses import replace

from berm.families.base import SHAPE, Parameters
from berm.families.catalogue import poisson
from berm.maths import Maths, Tensor, log_rising, once_per_count


def log_density(m: Maths, y: Tensor, p: Parameters) -> Tensor:
    odds = p.log_mu - m.log(p.shape)
    ways = once_per_count(m, lambda k: log_rising(m, p.shape, k) - m.gammaln(k + 1), y, p.shape)
    return ways + y * odds - (y + p.shape) * m.softplus(odds)


def log_tail(m: Maths, y: Tensor, p: Parameters, upper: bool) -> Tensor:
    total = p.mu + p.shape
    return m.log(m.betainc(y + 1, p.shape, p.mu / total) if upper else m.betainc(p.shape, y + 1, p.shape / total))


FAMILY = replace(
    poisson.FAMILY,
    name="negbinomial",
    log_density=log_density,
    log_tail=log_tail,
    draw=lambda rng, p: poisson.draw_counts(rng, rng.gamma(p.shape, p.mu / p.shape)),
    dpars=(replace(SHAPE, prior="inv_gamma(0.4, 0.3)"),),
)
