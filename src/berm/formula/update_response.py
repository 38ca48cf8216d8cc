"""The left side of an updated formula. A response term is kept where it still holds, and never lost unasked."""

import math
from collections.abc import Iterator
from functools import reduce

from berm.errors import FormulaError
from berm.formula.arithmetic import constant
from berm.formula.model import Formula
from berm.formula.syntax import DOT, Binary, Call, Name, Node, Paren, Unary, names_in, substituted, unwrap, walk
from berm.formula.terms import is_bar

_INCREASING = ("log", "log2", "log10", "log1p", "sqrt", "exp", "expm1", "scale", "qlogis", "logit")


def response_of(left: Node) -> Node:
    return left.left if isinstance(left, Binary) and is_bar(left) else left


def updated_left(change: Binary, old: Formula, right: Node) -> Node:
    """A formula without any '.' is taken as it is written. `right` is the new right side, for messages."""
    if DOT not in walk(change):
        return change.left
    written = response_of(change.left)
    before = Paren(old.response) if isinstance(old.response, Binary | Unary) and written != DOT else old.response
    response = substituted(written, lambda name: before if name == DOT.name else Name(name))
    terms, stated = {_function(term): term for _, term in _terms(old.tree.left)}, set()
    for is_added, term in _terms(change.left):
        function = _function(term)
        if is_added and function in stated:
            raise FormulaError(f"'{change.left}' has {function}() twice.")
        if is_added:
            terms[function] = term
            stated.add(function)
        elif terms.pop(function, None) is None:
            raise FormulaError(f"'{term}' cannot be removed, since '{old.tree.left}' does not have it.")
    for function in (function for function in terms if function not in stated):
        if DOT not in walk(written):
            cause = f"names its response without {terms[function]}"
        elif not _still_holds(function, written, old):
            cause = f"changes the response, and {terms[function]} describes '{old.response}', not '{response}'"
        else:
            continue
        others = [term for key, term in terms.items() if key in stated or (DOT in walk(written) and key != function)]
        raise FormulaError(
            f"The update {cause}. State the term for the new response, as in '{written} | {function}(...) ~ "
            f"{change.right}', or write the model out to do without it: '{_joined(response, others)} ~ {right}'."
        )
    return _joined(response, list(terms.values()))


def _joined(response: Node, terms: list[Node]) -> Node:
    return Binary("|", response, reduce(lambda a, b: Binary("+", a, b), terms)) if terms else response


def _function(term: Node) -> str:
    return term.function.removeprefix("resp_") if isinstance(term, Call) else str(term)


def _terms(left: Node) -> Iterator[tuple[bool, Node]]:
    """The response terms, each after whether it is added."""

    def signed(node: Node, is_added: bool) -> Iterator[tuple[bool, Node]]:
        match node := unwrap(node):
            case Binary("+" | "-" as op, first, second):
                yield from signed(first, is_added)
                yield from signed(second, is_added == (op == "+"))
            case Unary("-", inner):
                yield from signed(inner, not is_added)
            case _ if node != DOT:
                yield is_added, node

    if isinstance(left, Binary) and is_bar(left):
        yield from signed(left.right, True)


def _still_holds(function: str, response: Node, old: Formula) -> bool:
    """Whether a response term is as true of `response`, an expression of '.', as it was of the old one."""
    while isinstance(response := unwrap(response), Call) and response.function == "I":
        response = response.bind(["x"])["x"]
    if response == DOT or function in ("weights", "dec"):
        return True
    if function == "se":
        return slope(response) in (1, -1)
    if function == "trials":  # failures in place of successes
        return response == Binary("-", old.response_terms["trials"], DOT)
    return function == "cens" and "y2" not in old.response_terms and _increases(response)


def slope(node: Node) -> float:
    """By how much an expression changes with '.', or NaN if that is not one known number."""
    if DOT not in walk(node):
        return 0
    match unwrap(node):
        case Name():
            return 1
        case Call("I", ((_, inner),)) | Unary("+", inner):
            return slope(inner)
        case Unary("-", inner):
            return -slope(inner)
        case Binary("+" | "-" as op, left, right):
            return slope(left) + slope(right) * (1 if op == "+" else -1)
        case Binary("*", left, right):
            return slope(left) * _number(right) if DOT in walk(left) else _number(left) * slope(right)
        case Binary("/", left, right):
            return slope(left) / (_number(right) or math.nan)
    return math.nan


def _number(node: Node) -> float:
    return math.nan if names_in(node) else constant(node)


def _increases(node: Node) -> bool:
    match unwrap(node):
        case Call(function, ((_, inner),)) if function in ("I", *_INCREASING):
            return _increases(inner)
    return slope(node) > 0
