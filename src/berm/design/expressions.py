"""The values of a formula's expressions on a table."""

import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from berm.arrays import Array
from berm.design import bases
from berm.design.data import Value, column, is_number, not_numbers, read_value
from berm.design.factors import as_factor, is_logical, label, logical
from berm.errors import DataError, FormulaError, suggest
from berm.formula.arithmetic import FUNCTIONS, LOGICAL_OPERATORS, calculate, constant
from berm.formula.syntax import Binary, Call, Logical, Name, Node, Paren, Text, Unary, read_flag, unwrap

_STATISTICS: dict[str, Callable[[Array], Any]] = {
    "mean": np.mean,
    "median": np.median,
    "sd": lambda x: np.std(x, ddof=1),
    "var": lambda x: np.var(x, ddof=1),
    "min": np.min,
    "max": np.max,
}
_TRANSFORMS = ["I", "scale", "poly", "bs", "factor", "as.factor", "as.numeric", *_STATISTICS]
_SETTINGS = ("center", "scale", "raw", "intercept", "na.rm")


def columns_in(node: Node, frame: pd.DataFrame) -> list[str]:
    """The columns that an expression reads."""
    match node:
        case Name(name):
            return [] if name == "pi" and name not in frame.columns else [name]
        case Paren(inner) | Unary(_, inner):
            return columns_in(inner, frame)
        case Binary(_, left, right):
            return columns_in(left, frame) + columns_in(right, frame)
        case Call(_, arguments):
            parts = [part for key, part in arguments if not (key in _SETTINGS and isinstance(part, Name))]
            return [name for part in parts for name in columns_in(part, frame)]
    return []


class Evaluator:
    """Evaluates expressions. What a transform learns from the first data it sees goes into `state`, and is reused."""

    def __init__(self, frame: pd.DataFrame, state: dict[str, Any]) -> None:
        self.frame = frame
        self.state = state

    def value(self, node: Node) -> Value:
        match node:
            case Name(name):
                return read_value(column(self.frame, name)) if columns_in(node, self.frame) else self.full(np.pi)
            case Paren(inner):
                return self.value(inner)
            case Call(function) if function in _TRANSFORMS:
                return self.transform(node)
            case Call(function) if function not in FUNCTIONS:
                raise FormulaError(f"Unknown function {function}(). {suggest(function, [*_TRANSFORMS, *FUNCTIONS])}")
            case Binary("==" | "!=" as op, left, Text(text)) | Binary("==" | "!=" as op, Text(text), left):
                return self.matches(left, [unicodedata.normalize("NFC", text)], op == "==")
            case Binary("%in%", left, Call("c", options)):
                labels = [part.value if isinstance(part, Text) else label(constant(part)) for _, part in options]
                return self.matches(left, labels, True)
        result = self.full(calculate(node, self.numbers))
        is_test = isinstance(node, Logical) or getattr(node, "op", "") in ("!", *LOGICAL_OPERATORS)
        return logical(result) if is_test else result

    def full(self, value: Array | float) -> Array:
        return np.broadcast_to(value, len(self.frame))

    def numbers(self, node: Node) -> Array:
        """An expression that must be one numeric column."""
        value = self.value(node)
        if isinstance(value, pd.Categorical):
            if not is_logical(value):
                raise not_numbers(str(node), value)
            return np.where(value.isna(), np.nan, value.codes)
        if value.ndim > 1:
            raise FormulaError(f"'{node}' has several columns, so it can only be a term of its own.")
        return value

    def factor(self, node: Node) -> pd.Categorical:
        node = unwrap(node)
        value = column(self.frame, node.name) if isinstance(node, Name) else self.value(node)
        if value.ndim > 1:
            raise FormulaError(f"'{node}' has several columns, so it cannot be a factor.")
        return as_factor(value)

    def matches(self, node: Node, labels: list[str], wanted: bool) -> pd.Categorical:
        factor = self.factor(node)
        return logical(np.where(factor.isna(), np.nan, factor.isin(labels) == wanted))

    def learn(self, call: Call, x: Array, learner: Callable[[Array], Any]) -> Any:
        if str(call) not in self.state:
            if np.isinf(x).any() or np.isnan(x).all():
                raise DataError(f"{call} cannot be computed: its argument has infinite values, or none.")
            self.state[str(call)] = learner(x[~np.isnan(x)])
        return self.state[str(call)]

    def transform(self, call: Call) -> Value:
        match call.function:
            case "I":
                return self.value(call.bind(["x"])["x"])
            case "factor" | "as.factor":
                return self.factor(call.bind(["x"])["x"])
            case "as.numeric":
                return self.as_numeric(call.bind(["x"])["x"])
            case "scale":
                return self.scale(call)
            case "poly":
                return self.poly(call)
            case "bs":
                return self.spline(call)
        x = self.numbers(call.bind(["x", "na.rm"])["x"])
        return self.full(self.learn(call, x, lambda seen: float(_STATISTICS[call.function](seen))))

    def as_numeric(self, node: Node) -> Array:
        value = self.value(node)
        if not isinstance(value, pd.Categorical) or is_logical(value):
            return self.numbers(node)
        if not all(map(is_number, value.categories)):
            raise not_numbers(str(node), value)
        return np.append(value.categories.astype(float), np.nan)[value.codes]

    def scale(self, call: Call) -> Array:
        arguments = call.bind(["x", "center", "scale"])
        x = self.numbers(arguments["x"])

        def setting(key: str, computed: float, neutral: float) -> float:
            node = arguments.get(key)
            if node is None or isinstance(node, Logical | Name):
                return computed if read_flag(node, True) else neutral
            return constant(node)

        def learner(seen: Array) -> list[float]:
            centre = setting("center", float(seen.mean()), 0)
            spread = setting("scale", float(np.sqrt(np.sum((seen - centre) ** 2) / max(1, len(seen) - 1))), 1)
            if not abs(spread) > 1e-14 * abs(centre):
                raise DataError(f"{call} cannot be computed, because its argument is constant.")
            return [centre, spread]

        centre, spread = self.learn(call, x, learner)
        return (x - centre) / spread

    def poly(self, call: Call) -> Array:
        arguments = call.bind(["x", "degree", "raw"])
        x, degree = self.numbers(arguments["x"]), _whole(call, arguments, "degree", 1)
        if read_flag(arguments.get("raw"), False):
            return x[:, None] ** np.arange(1, degree + 1)

        def learner(seen: Array) -> tuple[list[float], list[float]]:
            if degree >= len(np.unique(seen)):
                raise DataError(f"{call} needs more than {degree} distinct values.")
            return bases.learn_polynomials(seen, degree)

        return bases.polynomials(x, *self.learn(call, x, learner))

    def spline(self, call: Call) -> Array:
        arguments = call.bind(["x", "df", "knots", "degree", "intercept", "Boundary.knots"])
        x, degree = self.numbers(arguments["x"]), _whole(call, arguments, "degree", 3)
        intercept = read_flag(arguments.get("intercept"), False)
        count = _whole(call, arguments, "df", degree + intercept) - degree - intercept
        inner, boundary = (_vector(arguments.get(key)) for key in ("knots", "Boundary.knots"))
        if count < 0 or (boundary is not None and len(boundary) != 2):
            raise FormulaError(f"{call} needs df of at least {degree + intercept}, and two Boundary.knots if any.")
        knots = self.learn(call, x, lambda seen: bases.learn_knots(seen, count, inner, boundary, degree))
        if knots[degree] == knots[degree + 1] or knots[-degree - 1] == knots[-degree - 2]:
            raise DataError(f"{call} has a knot on or beyond its boundary; lower df or give the knots.")
        return bases.splines(x, knots, degree)[:, int(not intercept) :]


def _whole(call: Call, arguments: dict[str, Node], key: str, default: int) -> int:
    value = constant(arguments[key]) if key in arguments else float(default)
    if not (value.is_integer() and 1 <= value <= 1000):
        raise FormulaError(f"In {call}, {key} must be a whole number from 1 to 1000.")
    return int(value)


def _vector(node: Node | None) -> Array | None:
    if node is None:
        return None
    parts = [part for _, part in node.arguments] if isinstance(node, Call) and node.function == "c" else [node]
    return np.array([constant(part) for part in parts])
