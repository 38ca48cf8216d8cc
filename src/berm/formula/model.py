"""A model's formulas, independent of any data and of the family."""

from dataclasses import dataclass
from itertools import combinations
from typing import NoReturn

from berm.errors import FormulaError, UnsupportedError
from berm.formula.arithmetic import constant
from berm.formula.parser import parse
from berm.formula.sides import GroupTerm, Side, is_call, read_side, refuse_special_terms
from berm.formula.syntax import DOT, Binary, Call, Name, Node, Unary, names_in, read_flag, split, walk
from berm.formula.terms import Terms, is_bar, refuse_lone_powers

# Each response term's arguments, and the names under which their values are kept.
_RESPONSE_TERMS = {
    "se": {"x": "se", "sigma": ""},
    "trials": {"x": "trials"},
    "weights": {"x": "weights", "scale": ""},
    "cens": {"x": "cens", "y2": "y2"},
    "trunc": {"lb": "lb", "ub": "ub"},
    "dec": {"x": "dec"},
}
# brms syntax that berm lacks, refused by name so that it is never read as something else.
_MISSING_RESPONSE_TERMS = "mi rate subset index thres cat vint vreal"
_MISSING_TERMS = "me mi cs s t2 gp mm mmc ar ma arma cosy unstr sar car ns"


@dataclass(frozen=True, repr=False)
class Formula:
    tree: Binary
    more: tuple[Binary, ...]  # further formulas, such as `sigma ~ x` or `bias = 0.5`
    nl: bool
    rescor: bool | None
    responses: tuple[Node, ...]
    response_terms: dict[str, Node]  # by the names in `_RESPONSE_TERMS`
    se_with_sigma: bool
    sides: dict[str, Side]  # by parameter; "mu" unless the model is non-linear
    fixed: dict[str, float]

    def __str__(self) -> str:
        return "; ".join(map(str, (self.tree, *self.more)))

    def __repr__(self) -> str:
        options = ", nl=True" * self.nl + f", rescor={self.rescor}" * (self.rescor is not None)
        return f"bf({', '.join(repr(str(tree)) for tree in (self.tree, *self.more))}{options})"

    def __add__(self, other: object) -> NoReturn:
        raise UnsupportedError(
            "Formulas cannot be added. Pass further formulas and rescor to bf(), and several responses as mvbind()."
        )

    @property
    def response(self) -> Node:
        """As written, so `mvbind(...)` for several."""
        left = self.tree.left
        return left.left if isinstance(left, Binary) and is_bar(left) else left

    @property
    def se(self) -> Node | None:
        return self.response_terms.get("se")

    @property
    def fcor(self) -> str:
        return next((side.fcor for side in self.sides.values() if side.fcor), "")

    @property
    def population(self) -> Terms:
        """The population-level terms of mu."""
        return self.sides["mu"].population if "mu" in self.sides else Terms(False, ())

    @property
    def group_terms(self) -> tuple[GroupTerm, ...]:
        return tuple(term for side in self.sides.values() for term in side.group_terms)

    @property
    def names(self) -> set[str]:
        """All that its formulas mention, and so every column that it could read."""
        return {name for tree in (self.tree, *self.more) for name in names_in(tree)}

    @property
    def variables(self) -> list[Node]:
        return list(dict.fromkeys(variable for side in self.sides.values() for variable in side.variables))


def bf(formula: str | Formula, *more: str, nl: bool = False, rescor: bool | None = None) -> Formula:
    """Read a model formula in brms's syntax. A plain string works wherever the result does.

    `more` predicts other parameters (`"sigma ~ x"`) or fixes them (`"bias = 0.5"`). With `nl=True` the right-hand side
    is an expression of columns and of parameters that `more` predicts. `rescor` correlates `mvbind()`'s residuals.

    A formula with `.` for what was there serves only `Fit.update`.
    """
    trees = tuple(map(parse, more))
    if isinstance(formula, Formula):
        if not (more or nl or rescor is not None):
            return formula
        tree: Node = formula.tree
        trees, nl, rescor = (*formula.more, *trees), nl or formula.nl, formula.rescor if rescor is None else rescor
    else:
        tree = with_left_side(parse(formula))
    if any(DOT in walk(one) for one in (tree, *trees)):  # it cannot be read until its dots are filled in
        return Formula(*_checked_trees(tree, trees), nl, rescor, (), {}, False, {}, {})
    return from_tree(tree, trees, nl, rescor)


def whole_formula(formula: str | Formula) -> Formula:
    """The formula of a new model, without what only an update or a saved fit may have."""
    read = bf(formula)
    if not read.responses:
        read = from_tree(read.tree, read.more, read.nl, read.rescor)
    for tree in (*[read.tree] * (not read.nl), *(one for one in read.more if one.op == "~")):
        refuse_lone_powers(tree.right)
    return read


def with_left_side(tree: Node) -> Node:
    """`~ x` as `. ~ x`."""
    return Binary("~", DOT, tree.operand) if isinstance(tree, Unary) and tree.op == "~" else tree


def _checked_trees(tree: Node, more: tuple[Node, ...]) -> tuple[Binary, tuple[Binary, ...]]:
    if not (isinstance(tree, Binary) and tree.op == "~"):
        raise FormulaError(f"A model formula needs a response, '~' and terms, as in 'y ~ x'; got '{tree}'.")
    further = tuple(one for one in more if isinstance(one, Binary) and one.op in ("~", "="))
    if len(further) < len(more):
        raise FormulaError("A further formula predicts a parameter, as in 'sigma ~ x', or fixes it, as in 'sigma = 1'.")
    return tree, further


def from_tree(tree: Node, more: tuple[Node, ...] = (), nl: bool = False, rescor: bool | None = None) -> Formula:
    tree, further = _checked_trees(tree, more)
    if tree.left == DOT:
        raise FormulaError(f"A model formula needs a response, as in 'y ~ {tree.right}'; only update() can do without.")
    for node in (node for one in (tree, *further) for half in (one.left, one.right) for node in walk(half)):
        if isinstance(node, Call) and node.function in _MISSING_TERMS.split():
            raise UnsupportedError(f"{node.function}() is not supported (in '{node}').")
        if node == DOT:
            raise UnsupportedError("'.' for all other columns is not supported; name the predictors, or use update().")
        if getattr(node, "op", "") in ("~", "="):
            raise FormulaError(f"Unexpected '{getattr(node, 'op', '')}' in '{node}'.")
    responses, response_terms, se_with_sigma = _left_side(tree.left)
    refuse_special_terms(tree.left, "it belongs on the right of '~'")
    if nl:
        refuse_special_terms(tree.right, "under nl=True it belongs in the formula of a parameter")
        if bars := [node for node in walk(tree.right) if is_bar(node)]:
            raise FormulaError(f"Under nl=True, the group term ({bars[0]}) belongs in the formula of a parameter.")
    sides = {} if nl else {"mu": read_side(tree.right)}
    fixed: dict[str, float] = {}
    for one, target in ((f, name) for f in further for name in split(f.left, "+")):
        if not isinstance(target, Name) or target.name in ("mu", *sides, *fixed):
            raise FormulaError(f"The left of '{one}' must name parameters that have no other formula.")
        if one.op == "=":
            fixed[target.name] = constant(one.right)
        else:
            sides[target.name] = read_side(one.right)
    for response in responses:
        if any((response,) in side.population.terms for side in sides.values()):
            raise FormulaError(f"'{response}' is both the response and a predictor.")
    if not (nl in (True, False) and rescor in (True, False, None)):
        raise FormulaError("nl and rescor take True or False.")
    if rescor is not None and len(responses) < 2:
        raise FormulaError("rescor needs several responses, as in 'mvbind(y1, y2) ~ x'.")
    formula = Formula(
        tree,
        further,
        bool(nl),
        rescor if rescor is None else bool(rescor),
        responses,
        response_terms,
        se_with_sigma,
        sides,
        fixed,
    )
    _check_ids(formula.group_terms)
    has_mo = any(is_call(variable, "mo") for variable in formula.variables)
    if formula.fcor and (response_terms or len(responses) > 1 or list(sides) != ["mu"] or has_mo):
        raise UnsupportedError(
            "fcor() goes with one plain response and one linear formula: no se() or other response term, no mo(), "
            "and no further formula but 'sigma = 1'. Its matrix holds the sampling variances on its diagonal."
        )
    return formula


def _check_ids(terms: tuple[GroupTerm, ...]) -> None:
    """Only effects of one grouping factor can be correlated. The levels of `(1 | p | a/b)` share their outer one."""
    for first, second in combinations((term for term in terms if term.id), 2):
        if first.id == second.id and not set(first.factors) & set(second.factors):
            raise FormulaError(
                f"The ID '{first.id}' is used for both '{first.group}' and '{second.group}'. "
                "Effects of different grouping factors cannot be correlated, so give each its own ID."
            )


def _left_side(left: Node) -> tuple[tuple[Node, ...], dict[str, Node], bool]:
    response, seen, se_with_sigma = left, set(), False
    terms: dict[str, Node] = {}
    if isinstance(left, Binary) and left.op == "|":
        response = left.left
        for addition in split(left.right, "+"):
            function = addition.function.removeprefix("resp_") if isinstance(addition, Call) else ""
            if function in _MISSING_RESPONSE_TERMS.split():
                raise UnsupportedError(f"The response term {function}() is not supported.")
            if function not in _RESPONSE_TERMS or function in seen or not isinstance(addition, Call):
                raise FormulaError(f"Expected response terms such as se(s) after '|', once each, not '{addition}'.")
            seen.add(function)
            keys = _RESPONSE_TERMS[function]
            arguments = addition.bind(list(keys), int(function != "trunc"))
            if read_flag(arguments.get("scale"), False):
                arguments["x"] = Binary("/", arguments["x"], Call("mean", ((None, arguments["x"]),)))
            terms |= {keys[name]: node for name, node in arguments.items() if keys[name]}
            se_with_sigma |= read_flag(arguments.get("sigma"), False)
    responses: tuple[Node, ...] = (response,)
    if isinstance(response, Call) and response.function == "cbind":
        raise UnsupportedError(
            "cbind() is not supported: write 'successes | trials(n)', or mvbind() for several responses."
        )
    if isinstance(response, Call) and response.function == "mvbind":
        responses = tuple(dict.fromkeys(argument for _, argument in response.arguments))
        if len(responses) < len(response.arguments) or any(key for key, _ in response.arguments):
            raise FormulaError(f"{response} must list each response once, without a name.")
    if not responses or any(is_bar(one) or not names_in(one) for one in responses):
        raise FormulaError(f"'{response}' is not a response: it must be a column or an expression of columns.")
    return responses, terms, se_with_sigma
