from itertools import accumulate

from berm.families.base import Parameters
from berm.families.mixtures import of_categories
from berm.maths import Maths, Tensor


def log_probabilities(m: Maths, p: Parameters) -> list[Tensor]:
    """A category is reached by passing all earlier thresholds, and chosen by stopping at its own."""
    gaps = [p.disc * (threshold - p.eta) for threshold in p.thresholds]
    reached = [0, *accumulate(p.link.log_complement(m, gap) for gap in gaps)]
    return [*(before + p.link.log(m, gap) for before, gap in zip(reached, gaps, strict=False)), reached[-1]]


FAMILY = of_categories("sratio", log_probabilities)
