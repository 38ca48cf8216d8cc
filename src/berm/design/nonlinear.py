"""The expression of a non-linear formula."""

import math
import operator
from collections.abc import Callable, Collection
from functools import lru_cache

import numpy as np

from berm.errors import FormulaError, suggest
from berm.formula.syntax import Binary, Call, Name, Node, Paren, Unary, names_in
from berm.maths import NUMPY, Maths, Tensor

_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "^": operator.pow}
_RENAMED = {
    **{name: name for name in ["abs", "cos", "exp", "expm1", "log", "log1p", "sin", "sqrt", "tanh"]},
    "fabs": "abs",
    "atan": "arctan",
    "inv_logit": "expit",
    "plogis": "expit",
    "Phi": "ndtr",
    "pnorm": "ndtr",
    "log1p_exp": "softplus",
    "lgamma": "gammaln",
}
_OF_TWO = {"fmin": "minimum", "pmin": "minimum", "fmax": "maximum", "pmax": "maximum"}
_COMPOSED: dict[str, Callable[[Maths, Tensor], Tensor]] = {
    "square": lambda m, x: x**2,
    "inv": lambda m, x: 1 / x,
    "logit": lambda m, x: m.log(x) - m.log1p(-x),
    "log10": lambda m, x: m.log(x) / math.log(10),
    "step": lambda m, x: m.where(x < 0, 0.0, 1.0),
}


def evaluate(m: Maths, node: Node, parameters: Collection[str], value: Callable[[Node], Tensor]) -> Tensor:
    """`value` gives each parameter, and each largest part that has no parameter and that R's functions can compute."""

    def of(part: Node) -> Tensor:
        return evaluate(m, part, parameters, value)

    if isinstance(node, Name) or _is_data(node, frozenset(parameters)):
        return value(node)
    match node:
        case Paren(inner) | Unary("+", inner):
            return of(inner)
        case Unary("-", inner):
            return -of(inner)
        case Binary(op, left, right) if op in _OPERATORS:
            return _OPERATORS[op](of(left), of(right))
        case Call("pow", ((None, left), (None, right))):
            return of(left) ** of(right)
        case Call(name, ((None, left), (None, right))) if name in _OF_TWO:
            return getattr(m, _OF_TWO[name])(of(left), of(right))
        case Call(name, ((None, inner),)) if name in _RENAMED:
            return getattr(m, _RENAMED[name])(of(inner))
        case Call(name, ((None, inner),)) if name in _COMPOSED:
            return _COMPOSED[name](m, of(inner))
        case Call(name):
            known = [*_RENAMED, *_COMPOSED, *_OF_TWO, "pow"]
            raise FormulaError(f"'{node}' cannot be applied to non-linear parameters. {suggest(name, known)}")
    raise FormulaError(f"'{node}' cannot be applied to non-linear parameters.")


@lru_cache(maxsize=1024)  # a density asks again at every evaluation of the likelihood
def _is_data(node: Node, parameters: frozenset[str]) -> bool:
    return parameters.isdisjoint(names_in(node)) and not _is_stan(node)


def _is_stan(node: Node) -> bool:
    """Whether it holds a function that only Stan has."""
    return any(
        f"{name}(" in str(node) for name in ("square", "inv", "step", "pow", "fabs", "fmin", "fmax", "Phi", "log1p_exp")
    )


def covariates(node: Node, parameters: Collection[str]) -> list[Node]:
    """The parts that `evaluate` will ask of the data."""
    found: dict[Node, None] = {}

    def note(part: Node) -> Tensor:
        if not (isinstance(part, Name) and part.name in parameters):
            found[part] = None
        return np.float64(0.5)

    with np.errstate(all="ignore"):
        evaluate(NUMPY, node, parameters, note)
    return list(found)
