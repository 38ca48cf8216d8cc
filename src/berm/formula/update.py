"""R's `update` of a formula, in which `.` stands for what was there."""

from functools import reduce

from berm.formula.model import Formula, from_tree
from berm.formula.parser import parse
from berm.formula.syntax import Binary, Name, Node, Number, Paren, Unary, substituted, walk
from berm.formula.terms import expand, is_bar

_DOT = Name(".")


def updated(old: Formula, change: str | Formula) -> Formula:
    if isinstance(change, Formula):
        return change
    tree, before = parse(change), old.tree
    if isinstance(tree, Unary) and tree.op == "~":
        tree = Binary("~", _DOT, tree.operand)
    if not (isinstance(tree, Binary) and tree.op == "~"):
        return from_tree(tree)
    left = before.left if tree.left == _DOT else _substituted(tree.left, old.response)
    right = _substituted(tree.right, Paren(before.right))
    if _DOT in walk(tree.right) and not old.nl:
        right = _written_out(right)
    return from_tree(Binary("~", left, right), old.more, old.nl, old.rescor)


def _substituted(node: Node, meaning: Node) -> Node:
    return substituted(node, lambda name: meaning if name == _DOT.name else Name(name))


def _written_out(right: Node) -> Node:
    side = expand(right)
    terms = [[Paren(part) if is_bar(part) else part for part in term] for term in side.terms]
    parts: list[Node] = [reduce(lambda a, b: Binary(":", a, b), term) for term in terms]
    if not (side.intercept and parts):
        parts.insert(0, Number(float(side.intercept)))
    return parse(" + ".join(map(str, parts)))
