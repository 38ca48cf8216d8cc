from itertools import accumulate

from berm.families.base import Parameters
from berm.families.mixtures import normalised, of_categories
from berm.maths import Maths, Tensor


def log_probabilities(m: Maths, p: Parameters) -> list[Tensor]:
    """Each threshold sets the odds of a category against the one below it."""
    gaps = [p.disc * (p.eta - threshold) for threshold in p.thresholds]
    return normalised(m, [0, *accumulate(p.link.log(m, gap) - p.link.log_complement(m, gap) for gap in gaps)])


FAMILY = of_categories("acat", log_probabilities)
