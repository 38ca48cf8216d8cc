"""R's mathematical functions and operators, on numbers and arrays."""

from collections.abc import Callable

import numpy as np
from scipy import special

from berm.arrays import Array
from berm.errors import FormulaError, suggest
from berm.formula.syntax import Binary, Call, Logical, Name, Node, Number, Paren, Unary, names_in

_OPERATORS: dict[str, Callable[..., Array]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": np.floor_divide,
}
LOGICAL_OPERATORS: dict[str, Callable[..., Array]] = {
    "<": np.less,
    ">": np.greater,
    "<=": np.less_equal,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "&": np.logical_and,
    "|": np.logical_or,
}
_NUMPY_NAMES = "abs sqrt exp expm1 log1p log2 log10 sign floor trunc sin cos tan sinh cosh tanh"
_OF_ONE_ARGUMENT: dict[str, Callable[..., Array]] = {
    **{name: getattr(np, name) for name in _NUMPY_NAMES.split()},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "ceiling": np.ceil,
    "as.integer": np.trunc,
    "gamma": special.gamma,
    "lgamma": special.gammaln,
    "plogis": special.expit,
    "inv_logit": special.expit,
    "qlogis": special.logit,
    "logit": special.logit,
    "pnorm": special.ndtr,
    "qnorm": special.ndtri,
}
# name: (its arguments, how many are required, the function)
FUNCTIONS: dict[str, tuple[tuple[str, ...], int, Callable[..., Array]]] = {
    **{name: (("x",), 1, function) for name, function in _OF_ONE_ARGUMENT.items()},
    "log": (("x", "base"), 1, lambda x, base=np.e: np.log(x) / np.log(base)),
    "round": (("x", "digits"), 1, lambda x, digits=0: r_round(x, digits)),
    "pmin": (("x", "y"), 2, np.minimum),
    "pmax": (("x", "y"), 2, np.maximum),
    "ifelse": (
        ("test", "yes", "no"),
        3,
        lambda test, yes, no: np.where(np.isnan(test), np.nan, np.where(test, yes, no)),
    ),
}


def r_round(x: Array | float, digits: Array | float) -> Array:
    """Round as R does: to the nearer candidate in floating point, and to the even one on a tie."""
    scale = 10.0**digits
    below, above = np.floor(x * scale), np.ceil(x * scale)
    down, up = x - below / scale, above / scale - x
    return np.where((down < up) | ((down == up) & (below % 2 == 0)), below, above) / scale + 0.0


def calculate(node: Node, operand: Callable[[Node], Array]) -> Array:
    """Apply the outermost operation of `node`, with `operand` giving the values of its parts. True is 1."""
    with np.errstate(all="ignore"):  # callers report values that are not finite, with their rows
        match node:
            case Number(value) | Logical(value):
                return np.asarray(value, float)
            case Paren(inner) | Unary("+", inner):
                return operand(inner)
            case Unary("-", inner):
                return -operand(inner)
            case Unary("!", inner):
                return calculate(Binary("==", inner, Number(0)), operand)
            case Binary(op, left, right) if op in _OPERATORS:
                return _OPERATORS[op](operand(left), operand(right))
            case Binary(op, left, right) if op in LOGICAL_OPERATORS:
                a, b = operand(left), operand(right)
                return np.where(np.isnan(a) | np.isnan(b), np.nan, LOGICAL_OPERATORS[op](a, b))
            case Call(name) if name in FUNCTIONS:
                names, required, function = FUNCTIONS[name]
                bound = node.bind(names, required)
                return function(*(operand(bound[key]) for key in names if key in bound))
            case Call(name):
                raise FormulaError(f"Unknown function {name}(). {suggest(name, sorted(FUNCTIONS))}")
    raise FormulaError(f"'{node}' cannot be computed as a number.")


def compute(node: Node, variable: Callable[[str], Array]) -> Array:
    """The value of an expression, with `variable` giving the values of names."""
    if isinstance(node, Name):
        return variable(node.name)
    return calculate(node, lambda part: compute(part, variable))


def constant(node: Node) -> float:
    known = {"pi": np.pi, "Inf": np.inf}
    if unknown := [name for name in names_in(node) if name not in known]:
        raise FormulaError(f"Expected a number, not '{unknown[0]}'.")
    return float(compute(node, lambda name: np.asarray(known[name])))
