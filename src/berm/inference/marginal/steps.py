"""The steps that lead from a linear predictor back to a column of the data: undoing a link, or `log(y + 1)`."""

import math
from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from berm.arrays import Array
from berm.design.design import Design
from berm.design.expressions import Evaluator, columns_in
from berm.families.links import LINKS
from berm.formula.arithmetic import FUNCTIONS
from berm.formula.syntax import Binary, Call, Name, Node, Unary, unwrap
from berm.maths import NUMPY


class Step(NamedTuple):
    kind: Literal["shift", "times", "power", "exp", "logistic", "other"]
    apply: Callable[[Array], Array]
    factor: float = 1.0  # the multiplier, the exponent, or the logarithm of the base


def shift(amount: Array | float) -> Step:
    return Step("shift", lambda x: x + amount)


def times(factor: float) -> Step:
    return Step("times", lambda x: x * factor, factor)


def power(exponent: float) -> Step:
    """As in emmeans, a mean root below zero stands for zero."""
    return Step("power", lambda x: np.maximum(x, 0) ** exponent, exponent)


def exponential(log_base: float = 1.0) -> Step:
    return Step("exp", lambda x: np.exp(log_base * x), log_base)


_LOGISTIC = Step("logistic", special.expit)
_UNDONE = {
    "I": [],
    "as.numeric": [],
    "as.character": [],
    "log": [exponential()],
    "log2": [exponential(math.log(2))],
    "log10": [exponential(math.log(10))],
    "log1p": [Step("other", np.expm1)],
    "sqrt": [power(2)],
    "qlogis": [_LOGISTIC],
    "logit": [_LOGISTIC],
    "qnorm": [Step("other", special.ndtr)],
    "exp": [Step("other", np.log)],
    "asin": [Step("other", lambda x: np.sin(np.clip(x, -np.pi / 2, np.pi / 2)))],
    "asinh": [Step("other", np.sinh)],
    "atanh": [Step("other", np.tanh)],
}


def undo_link(link: str) -> list[Step]:
    known = {"identity": [], "log": [exponential()], "logit": [_LOGISTIC]}
    return known.get(link, [Step("other", partial(LINKS[link].inverse, NUMPY))])


def undo_transform(design: Design, node: Node) -> tuple[list[Step], Node]:
    """As many of a response's operations as can be undone, from the outside in, and what is then left of it."""
    evaluator, steps = Evaluator(design.data, design.state), []
    while outermost := _undo_outermost(evaluator, node := unwrap(node)):
        steps += outermost[0]
        node = outermost[1]
    return steps, node


def _undo_outermost(evaluator: Evaluator, node: Node) -> tuple[list[Step], Node] | None:
    match node:
        case Call(function, ((_, inner),)) if function in _UNDONE:
            return _UNDONE[function], inner
        case Call("log"):
            bound = node.bind(FUNCTIONS["log"][0])
            if base := _constant(evaluator, bound["base"]):
                return [exponential(math.log(base))], bound["x"]
        case Call("scale"):
            centre, spread = evaluator.state[str(node)]
            return [times(spread), shift(centre)], node.bind(["x", "center", "scale"])["x"]
        case Unary("-", inner):
            return [times(-1)], inner
        case Binary("/", numerator, Name()) if columns_in(numerator, evaluator.frame):
            return None  # a rate, even if its denominator happens to be the same in every row
        case Binary("+" | "-" | "*" | "/" | "^" as op, left, right):
            for inner, other, is_first in ((left, right, True), (right, left, False)):
                if (number := _constant(evaluator, other)) is not None:
                    steps = _undo_arithmetic(op, number, is_first, evaluator.numbers(inner))
                    return None if steps is None else (steps, inner)
    return None


def _undo_arithmetic(op: str, number: float, is_first: bool, seen: Array) -> list[Step] | None:
    """`is_first` says whether the operand that varies, which has the values `seen`, comes before the number."""
    if op == "+":
        return [shift(-number)] * bool(number)
    if op == "-":
        return [shift(number)] * bool(number) if is_first else [shift(-number), times(-1)]
    if not number:
        return None
    if op == "*":
        return [times(1 / number)]
    if op == "/" and is_first:
        return [times(number)]
    if (seen < 0).any():  # a square has two roots, and a reciprocal two branches
        return None
    if op == "/":
        return [times(1 / number), power(-1)]
    return [power(1 / number)] if is_first else None


def _constant(evaluator: Evaluator, node: Node) -> float | None:
    """The value of a number, a statistic such as `min(y)`, or a column that is the same in every row."""
    values = evaluator.numbers(node)
    return float(values[0]) if (values == values[0]).all() else None
