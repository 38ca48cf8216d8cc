"""From the scale of a linear predictor back to that of the response, for `type="response"`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from berm.arrays import Array
from berm.design.predictors import Predictor
from berm.errors import UnsupportedError
from berm.families.links import LINKS
from berm.families.maths import NUMPY
from berm.formula.syntax import Call, Name
from berm.inference.draws import shift_draws
from berm.model.posterior import Posterior

_INVERSES: dict[str, Callable[[Array], Array]] = {
    "log": np.exp,
    "log2": np.exp2,
    "log10": lambda x: 10**x,
    "log1p": np.expm1,
    "sqrt": lambda x: np.maximum(x, 0) ** 2,
}


class Scale(NamedTuple):
    words: str
    inverse: Callable[[Array], Array]  # of (draws, rows)


def parameter_name(predictor: Predictor) -> str:
    return (predictor.dpar or predictor.nlpar or "mu") + f" ({predictor.resp})" * bool(predictor.resp)


def response_scale(fit: Posterior, predictor: Predictor) -> Scale | None:
    """None where the linear predictor is on that scale already."""
    family, words = fit.spec.family, parameter_name(predictor)
    dpar = next((dpar for dpar in family.dpars if dpar.name == predictor.dpar), None)
    if dpar or predictor.nlpar:
        link = dpar.link if dpar else "identity"
        return None if link == "identity" else Scale(words, lambda eta: LINKS[link].inverse(NUMPY, eta))
    if family.has_categories:
        raise UnsupportedError(
            f"The family {family.name} has a probability for each category, and no mean on the response's scale. "
            'Use type="link", or conditional_effects() for the probabilities.'
        )
    steps: list[Callable[[Array], Array]] = [family.inverse_link] * (family.link != "identity")
    if family.log_scale:
        if (shift := shift_draws(fit, predictor.resp)) is None:
            raise UnsupportedError('With a formula for ndt, mu alone gives no response. Use type="link" or fitted().')
        steps.append(lambda mu: np.exp(mu) + shift[:, None])
        words = f"the median{' of positive values' * family.has_atoms}, from {words}"
    match next(one.node for one in fit.spec.design.responses if one.name == predictor.resp):
        case Call(function, ((_, inner),)) if function in _INVERSES:
            steps.append(_INVERSES[function])
            words = f"{inner}, by undoing {function}() on {words}"
        case Name():
            pass
        case node if family.response == "real":
            raise UnsupportedError(f'type="response" cannot undo {node}. Use type="link", and transform .samples.')

    def inverse(values: Array) -> Array:
        for step in steps:
            values = step(values)
        return values

    return Scale(words, inverse) if steps else None
