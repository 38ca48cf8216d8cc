"""A model formula: response, population-level terms and group terms, independent of any data."""

from dataclasses import dataclass

from berm.errors import FormulaError, UnsupportedError
from berm.formula.parser import parse
from berm.formula.syntax import Binary, Call, Name, Node, Number, names_in, read_flag, split, walk
from berm.formula.terms import Term, Terms, expand, is_bar

# brms syntax that berm lacks, refused by name so that it is never read as something else.
_MISSING_RESPONSE_TERMS = "trials weights cens trunc dec mi rate subset index thres cat vint vreal"
_MISSING_TERMS = "offset mo me mi cs s t2 gp gr mm mmc ar ma arma cosy unstr sar car fcor mvbind cbind ns"


@dataclass(frozen=True)
class GroupTerm:
    """One `(effects | factors)`, after nesting such as `a/b` is written out."""

    effects: Terms
    factors: tuple[str, ...]
    correlated: bool

    @property
    def group(self) -> str:
        return ":".join(self.factors)


@dataclass(frozen=True)
class Formula:
    tree: Node
    response: Node
    se: Node | None
    has_sigma: bool
    population: Terms
    centred: bool  # whether the intercept's prior applies at the predictors' means
    group_terms: tuple[GroupTerm, ...]

    def __str__(self) -> str:
        return str(self.tree)

    def __repr__(self) -> str:
        return f"bf({str(self)!r})"

    @property
    def variables(self) -> list[Node]:
        """Every expression that becomes one or more design columns."""
        sides = [self.population, *(term.effects for term in self.group_terms)]
        return list(dict.fromkeys(variable for side in sides for term in side.terms for variable in term))


def bf(formula: str | Formula, *more: str, nl: bool = False, rescor: bool | None = None) -> Formula:
    """Read a model formula in brms's syntax. A plain string works wherever the result does."""
    if more:
        raise UnsupportedError(f"Further formulas such as '{more[0]}' (distributional models) are not supported.")
    if nl or rescor is not None:
        raise UnsupportedError("Non-linear (nl) and multivariate (rescor) models are not supported.")
    if isinstance(formula, Formula):
        return formula
    return from_tree(parse(formula))


def from_tree(tree: Node) -> Formula:
    if not (isinstance(tree, Binary) and tree.op == "~"):
        raise FormulaError(f"A model formula needs a response, '~' and terms, as in 'y ~ x'; got '{tree}'.")
    for node in [*walk(tree.left), *walk(tree.right)]:
        if isinstance(node, Call) and node.function in _MISSING_TERMS.split():
            raise UnsupportedError(f"{node.function}() is not supported (in '{node}').")
        if node == Name("."):
            raise UnsupportedError("'.' for all other columns is not supported; name the predictors.")
        if getattr(node, "op", "") in ("~", "="):
            raise FormulaError(f"Unexpected '{getattr(node, 'op', '')}' in '{node}'.")
    response, se, has_sigma = _left_side(tree.left)
    if is_bar(tree.right):
        raise FormulaError(f"A group term needs parentheses around it, as in 'y ~ x + (1 | g)'; got '{tree}'.")
    side, group_terms = split_groups(tree.right)
    population = _with_explicit_intercept(side)
    if (response,) in population.terms:
        raise FormulaError(f"'{response}' is both the response and a predictor.")
    return Formula(tree, response, se, has_sigma, population, side.intercept, group_terms)


def split_groups(right: Node) -> tuple[Terms, tuple[GroupTerm, ...]]:
    """The population-level terms and the group terms of a right-hand side."""
    side = expand(right)
    population: list[Term] = []
    group_terms: list[GroupTerm] = []
    for term in side.terms:
        if not any(map(is_bar, term)):
            population.append(term)
        elif len(term) == 1 and isinstance(term[0], Binary):
            group_terms += _group_terms(term[0])
        else:
            raise FormulaError(f"A group term cannot be part of an interaction: ({') : ('.join(map(str, term))}).")
    return Terms(side.intercept, tuple(population)), tuple(group_terms)


def _with_explicit_intercept(side: Terms) -> Terms:
    """The same side, with the term of `0 + Intercept` turned into its intercept."""
    explicit = (Name("Intercept"),)
    if not side.intercept and explicit in side.terms:
        side = Terms(True, tuple(term for term in side.terms if term != explicit), side.terms.index(explicit))
    if any(Name("Intercept") in term for term in side.terms):
        raise FormulaError("'Intercept' is reserved: write it once, as '0 + Intercept'.")
    return side


def _left_side(left: Node) -> tuple[Node, Node | None, bool]:
    response, se, has_sigma = left, None, True
    if isinstance(left, Binary) and left.op == "|":
        response = left.left
        for addition in split(left.right, "+"):
            function = addition.function.removeprefix("resp_") if isinstance(addition, Call) else ""
            if function in _MISSING_RESPONSE_TERMS.split():
                raise UnsupportedError(f"The response term {function}() is not supported.")
            if function != "se" or se or not isinstance(addition, Call):
                raise FormulaError(f"Expected one response term such as se(s) after '|', not '{addition}'.")
            arguments = addition.bind(["x", "sigma"])
            se, has_sigma = arguments["x"], read_flag(arguments.get("sigma"), False)
    if is_bar(response) or not names_in(response):
        raise FormulaError(f"'{response}' is not a response: it must be a column or an expression of columns.")
    return response, se, has_sigma


def _group_terms(bar: Binary) -> list[GroupTerm]:
    if is_bar(bar.left):
        raise UnsupportedError(f"Group terms with an ID, as in '({bar})', are not supported.")
    side = expand(bar.left)
    if any(is_bar(variable) for term in side.terms for variable in term):
        raise FormulaError(f"A group term cannot hold another: ({bar}).")
    effects = _with_explicit_intercept(side)
    if not (effects.intercept or effects.terms):
        raise FormulaError(f"The group term ({bar}) has no effects.")
    return [GroupTerm(effects, factors, bar.op == "|") for factors in _groupings(bar.right)]


def _groupings(node: Node) -> list[tuple[str, ...]]:
    is_plain = not any(isinstance(part, Call | Number) or is_bar(part) for part in walk(node))
    if not (is_plain and (terms := expand(node).terms)):
        raise FormulaError(f"'{node}' cannot define groups: use column names, joined by ':', '/' or '+'.")
    return [tuple(name for variable in term for name in names_in(variable)) for term in terms]
