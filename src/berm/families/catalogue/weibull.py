from scipy import special

from berm.families.base import SHAPE, Family, Parameters, is_positive
from berm.families.links import POSITIVE
from berm.maths import Maths, Tensor


def _log_hazard(m: Maths, y: Tensor, p: Parameters) -> Tensor:
    """The log of the cumulative hazard. mu is the mean."""
    return p.shape * (m.log(y) - p.log_mu + m.gammaln(1 + 1 / p.shape))


def log_density(m: Maths, y: Tensor, p: Parameters) -> Tensor:
    log_hazard = _log_hazard(m, y, p)
    return m.log(p.shape) - m.log(y) + log_hazard - m.exp(log_hazard)


def log_tail(m: Maths, y: Tensor, p: Parameters, upper: bool) -> Tensor:
    hazard = m.exp(_log_hazard(m, y, p))
    return -hazard if upper else m.log(-m.expm1(-hazard))


FAMILY = Family(
    name="weibull",
    links=POSITIVE,
    support="positive",
    in_support=is_positive,
    log_density=log_density,
    log_tail=log_tail,
    draw=lambda rng, p: p.mu / special.gamma(1 + 1 / p.shape) * rng.weibull(p.shape, p.eta.shape),
    dpars=(SHAPE,),
)
