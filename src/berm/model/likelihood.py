"""From linear predictors to each row's log likelihood, in any back end's arithmetic.

Links, mo(), non-linear formulas, se(), censoring, truncation, weights and residual correlations are applied here alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from berm.arrays import Array
from berm.design import nonlinear
from berm.design.design import Design, Observed
from berm.design.predictors import Predictor, category_dpars
from berm.design.replay import subset
from berm.design.responses import INTERVAL, LEFT, OBSERVED, RIGHT
from berm.families.base import Dpar, Family, Parameters
from berm.families.links import LINKS
from berm.formula.syntax import Name, Node
from berm.maths import Maths, Tensor, log_subtract
from berm.model.derived import Values, residual_factor, shares
from berm.model.spec import ModelSpec, suffixed, threshold_names


@dataclass(frozen=True)
class RowData:
    """Rows' data as NumPy arrays, shaped to broadcast against the linear predictors. Each is fetched only if needed."""

    y: Callable[[int], Array]  # by the response's position
    observed: Callable[[Observed], Array]
    column: Callable[[int], Array]  # of the design, for mo() terms

    @classmethod
    def fitted(cls, design: Design, shape: tuple[int, ...] = (-1,)) -> "RowData":
        """Use `shape=(-1, 1)` against predictors that are (rows, batch)."""
        y = np.ascontiguousarray(design.y.reshape(len(design.y), -1).T)
        return cls(
            lambda r: y[r].reshape(shape),
            lambda key: design.observed[key].reshape(shape),
            lambda i: design.x[:, i].copy().reshape(shape),
        )


def linear_columns(predictor: Predictor) -> list[int]:
    """The columns of `centred_x` whose coefficients go into the `linear` argument of the functions here."""
    return [i for i in predictor.columns if i not in predictor.monotonic]


def completed(spec: ModelSpec, predictor: Predictor, linear: Tensor, values: Values, data: RowData) -> Tensor:
    """A linear predictor, from its coefficients' and group effects' part."""
    for offset in predictor.side.offsets:
        linear = linear + data.observed(offset)
    for column, calls in predictor.monotonic.items():
        term = values[spec.coefficients[column]] * data.column(column)
        for simplex, call in zip(spec.simplexes[column], calls, strict=True):
            steps = data.observed(call)
            term = term * sum(share * (simplex.steps * (steps > k)) for k, share in enumerate(shares(simplex, values)))
        linear = linear + term
    return linear


def distribution_parameters(
    m: Maths,
    spec: ModelSpec,
    linear: Sequence[Tensor],
    values: Values,
    data: RowData,
    terms: bool = True,
    trials: bool = True,
) -> list[Parameters]:
    """The family's parameters for each response. `terms` and `trials` say whether to read se(), dec() and trials()."""
    design, family, formula = spec.design, spec.family, spec.design.formula
    result = []
    for response in design.responses:
        etas = {
            one.dpar or one.nlpar or "mu": completed(spec, one, part, values, data)
            for one, part in zip(design.predictors, linear, strict=True)
            if one.resp == response.name
        }
        p = Parameters(m, LINKS[family.link])
        if family.response == "categorical":
            p["etas"] = [etas[name] for name in category_dpars(response)]
        p["eta"] = _nonlinear(m, spec, etas, data) if formula.nl else next(iter(etas.values()))
        if family.response == "ordinal":
            p["thresholds"] = [values[name] for name in threshold_names(response)]
        for dpar in family.dpars:
            if dpar.name in etas:
                p[dpar.name] = _predicted(m, dpar, etas[dpar.name])
            elif (name := suffixed(dpar.name, response.name)) in spec.dpars:
                p[dpar.name] = values[name]
            else:  # fixed, or the sigma that se() stands in for
                p[dpar.name] = np.float64(formula.fixed.get(dpar.name, dpar.fixed or 0.0))
        if family.needs and (trials if family.needs == "trials" else terms):
            p[family.needs] = data.observed(family.needs)
        if formula.se and terms:
            p["sigma"] = (
                m.sqrt(p["sigma"] ** 2 + data.observed("se") ** 2) if formula.se_with_sigma else data.observed("se")
            )
        result.append(p)
    return result


def _predicted(m: Maths, dpar: Dpar, eta: Tensor) -> Tensor:
    """The identity link can take a scale or a probability out of its range, where the row has no density."""
    if dpar.link == "identity" and dpar.lower == 0 and dpar.typical != "least":
        return m.where(eta < 0, np.nan, m.where(eta > dpar.upper, np.nan, eta))
    return LINKS[dpar.link].inverse(m, eta)


def _nonlinear(m: Maths, spec: ModelSpec, etas: dict[str, Tensor], data: RowData) -> Tensor:
    names = {one.nlpar for one in spec.design.predictors if one.nlpar}

    def value(node: Node) -> Tensor:
        return etas[node.name] if isinstance(node, Name) and node.name in names else data.observed(node)

    return nonlinear.evaluate(m, spec.design.formula.tree.right, names, value)


def log_likelihood(
    m: Maths, spec: ModelSpec, parameters: Sequence[Parameters], values: Values, data: RowData
) -> Tensor:
    """Each row's, over all responses."""
    if spec.rescor_partials:
        # Each response is normal given the standardised residuals of those before it.
        total, innovations = 0.0, list[Tensor]()
        for r, (p, (*loadings, spread)) in enumerate(zip(parameters, residual_factor(m, spec, values), strict=True)):
            mu = p.mu + p.sigma * sum(a * b for a, b in zip(loadings, innovations, strict=True))
            total = total + spec.family.log_density(m, data.y(r), Parameters(m, p.link, mu=mu, sigma=p.sigma * spread))
            innovations.append((data.y(r) - mu) / (p.sigma * spread))
    else:
        total, *others = (response_log_likelihood(m, spec, data.y(r), p, data) for r, p in enumerate(parameters))
        total = sum(others, total)
    return weighted(spec, total, data)


def weighted(spec: ModelSpec, log_lik: Tensor, data: RowData) -> Tensor:
    return log_lik * data.observed("weights") if "weights" in spec.design.formula.response_terms else log_lik


def response_log_likelihood(m: Maths, spec: ModelSpec, y: Array, p: Parameters, data: RowData) -> Tensor:
    family, terms = spec.family, spec.design.formula.response_terms
    result = family.log_density(m, y, p)
    lower, upper = truncation(spec, data)
    if "cens" in terms and (censored := (kind := data.observed("cens")) != OBSERVED).any():
        end = np.where(
            kind == INTERVAL, data.observed("y2") if "y2" in terms else y, np.where(kind == RIGHT, np.inf, y)
        )
        start, end = np.where(kind == LEFT, lower, y), np.minimum(end, upper)
        # Rows that were observed get all the mass, which costs nothing and keeps every gradient finite.
        between = log_mass(m, family, np.where(censored, start, -np.inf), np.where(censored, end, np.inf), y, p)
        result = m.where(censored, between, result)
    if "lb" in terms or "ub" in terms:
        result = result - log_mass(m, family, lower + 0 * y, upper + 0 * y, y, p)
    return result


def truncation(spec: ModelSpec, data: RowData) -> tuple[Array | float, Array | float]:
    """The response is above the first and at most the second."""
    terms = spec.design.formula.response_terms
    lower, upper = (data.observed(key) if key in terms else end for key, end in (("lb", -np.inf), ("ub", np.inf)))
    if spec.family.has_atoms:  # lb = 0 keeps the zeros
        lower = np.where(lower == 0, -np.inf, lower)
    return (np.ceil(lower) - 1, np.floor(upper)) if spec.family.is_discrete else (lower, upper)


def log_mass(m: Maths, family: Family, start: Array, end: Array, inside: Array, p: Parameters) -> Tensor:
    """log P(start < Y <= end). `inside` is a value in the support, which stands in for a bound that is not."""
    assert family.log_tail
    with np.errstate(invalid="ignore"):
        has_start, has_end = (np.isfinite(bound) & family.in_support(bound) for bound in (start, end))
    start, end = np.where(has_start, start, inside), np.where(has_end, end, inside)
    above = m.where(has_start, family.log_tail(m, start, p, True), 0.0) if has_start.any() else 0.0
    below = m.where(has_end, family.log_tail(m, end, p, False), 0.0) if has_end.any() else 0.0
    if not (both := has_start & has_end).any():
        return above + below
    # The difference is taken in whichever tail is the smaller, where it keeps its digits.
    from_above = above < below
    larger = m.where(from_above, above, below)
    smaller = m.where(from_above, family.log_tail(m, end, p, True), family.log_tail(m, start, p, False))
    return m.where(both, log_subtract(m, larger, m.where(both, smaller, larger - 1)), above + below)


def pooled(design: Design) -> tuple[Design, Array]:
    """The design of the distinct rows, and how often each occurs."""
    table = np.column_stack([design.y, design.x, *design.z, *design.codes, *design.observed.values()]) + 0.0
    rows = np.ascontiguousarray(table).view(np.dtype((np.void, table.shape[1] * table.itemsize))).ravel()
    _, first, counts = np.unique(rows, return_index=True, return_counts=True)
    order = np.argsort(first)
    return subset(design, first[order]), counts[order].astype(float)
