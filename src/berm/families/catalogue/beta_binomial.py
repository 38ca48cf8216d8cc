from berm.families.base import PHI, Family, Parameters, is_count
from berm.families.catalogue import beta
from berm.families.links import PROBABILITY
from berm.maths import Maths, Tensor, log_beta, log_choose


def log_density(m: Maths, y: Tensor, p: Parameters) -> Tensor:
    a, b = beta.shapes(m, p)
    return log_choose(m, p.trials, y) + log_beta(m, y + a, p.trials - y + b) - log_beta(m, a, b)


FAMILY = Family(
    name="beta_binomial",
    links=PROBABILITY,
    support="a whole number from 0",
    in_support=is_count,
    log_density=log_density,
    draw=lambda rng, p: rng.binomial(p.trials.astype(int), beta.FAMILY.draw(rng, p)),
    mean=lambda p: p.trials * p.mu,
    dpars=(PHI,),
    response="count",
    needs="trials",
)
