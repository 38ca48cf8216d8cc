"""brms's names for parameters."""

from berm.design.design import Design
from berm.design.groups import Grouping
from berm.design.predictors import Predictor
from berm.design.responses import Response
from berm.priors.lkj import pairs


def suffixed(name: str, suffix: str) -> str:
    return f"{name}_{suffix}" if suffix else name


def coefficient_name(design: Design, predictor: Predictor, column: int) -> str:
    """A centred `Intercept`, `b_`, or `bsp_` under mo()."""
    if column == predictor.intercept:
        return suffixed("Intercept", predictor.prefix)
    return f"{'bsp' if column in predictor.monotonic else 'b'}_{design.columns[column]}"


def sd_name(grouping: Grouping, coef: int) -> str:
    return f"sd_{grouping.name}__{grouping.coefs[coef]}"


def cor_name(grouping: Grouping, first: int, second: int) -> str:
    return f"cor_{grouping.name}__{grouping.coefs[first]}__{grouping.coefs[second]}"


def cor_pairs(grouping: Grouping) -> list[tuple[int, int]]:
    return [(block[i], block[j]) for block in grouping.blocks for i, j in pairs(len(block))]


def threshold_names(response: Response) -> list[str]:
    """The parameters, which refer to the predictors' means as a centred intercept does."""
    return [f"{suffixed('Intercept', response.name)}[{k}]" for k in range(1, len(response.categories))]
