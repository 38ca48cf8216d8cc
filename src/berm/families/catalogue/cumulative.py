from itertools import pairwise

from berm.families.base import Parameters
from berm.families.mixtures import of_categories
from berm.maths import Maths, Tensor, log_subtract, pick


def log_probabilities(m: Maths, p: Parameters) -> list[Tensor]:
    below = [p.link.log(m, p.disc * (threshold - p.eta)) for threshold in p.thresholds]
    between = [log_subtract(m, upper, lower) for lower, upper in pairwise(below)]
    return [below[0], *between, p.link.log_complement(m, p.disc * (p.thresholds[-1] - p.eta))]


def log_density(m: Maths, y: Tensor, p: Parameters) -> Tensor:
    """Only the two thresholds around each response are looked at. Past the last, a made-up one keeps all finite."""
    cuts = [p.thresholds[0] - 1, *p.thresholds, p.thresholds[-1] + 1]
    if p.link.is_symmetric:  # the last category is then the first one's mirror image
        sign = 1 - 2 * (y == len(cuts) - 1)
        lower, upper = (pick(m, y, [*side, -last]) for side, last in ((cuts[:-2], cuts[-1]), (cuts[1:-1], cuts[-2])))
        eta = (sign * p.disc) * p.eta
        below, further = p.link.log(m, p.disc * upper - eta), p.link.log(m, p.disc * lower - eta)
        return below + m.log(-m.expm1(m.where((y > 1) & (sign > 0), further - below, -700.0)))
    lower, upper = (p.disc * (pick(m, y, side) - p.eta) for side in (cuts[:-1], cuts[1:]))
    below = p.link.log(m, upper)
    inner = m.where(y == 1, below, log_subtract(m, below, p.link.log(m, lower)))
    return m.where(y == len(cuts) - 1, p.link.log_complement(m, lower), inner)


FAMILY = of_categories("cumulative", log_probabilities, log_density=log_density, ordered_thresholds=True)
