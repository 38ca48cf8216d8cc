"""brms's default priors, and the rows of its prior table."""

from collections.abc import Iterator

import numpy as np

from berm.arrays import Array
from berm.design.design import Design
from berm.design.factors import collation_key
from berm.design.predictors import Predictor
from berm.design.responses import Response
from berm.errors import DataError, FormulaError, UnsupportedError, rows_named
from berm.families.base import SCALED, Dpar
from berm.families.links import LINKS
from berm.formula.arithmetic import r_round
from berm.formula.syntax import Number
from berm.priors.prior import Prior


def response_values(design: Design, response: Response) -> Array:
    return design.y.reshape(len(design.y), -1)[:, design.responses.index(response)]


def scalar_dpars(design: Design) -> list[Dpar]:
    """The family's parameters that are one number each and are estimated."""
    formula, dpars = design.formula, design.family.dpars
    if formula.se and not formula.se_with_sigma:
        if "sigma" in (*formula.sides, *formula.fixed):
            raise FormulaError("Under se() there is no sigma unless it is se(..., sigma = TRUE).")
        dpars = tuple(dpar for dpar in dpars if dpar.name != "sigma")
    for dpar in (dpar for dpar in dpars if dpar.name in formula.fixed):
        _check_fixed(design, dpar, formula.fixed[dpar.name])
    return [dpar for dpar in dpars if dpar.name not in (*formula.sides, *formula.fixed) and dpar.fixed is None]


def _check_fixed(design: Design, dpar: Dpar, value: float) -> None:
    if not (np.isfinite(value) and dpar.lower <= value <= dpar.upper):
        raise FormulaError(f"{dpar.name} must be finite and lie between {dpar.lower:g} and {dpar.upper:g}.")
    if dpar.typical == "least":
        if (early := (design.y.reshape(len(design.y), -1) <= value).any(axis=1)).any():
            raise DataError(
                f"The response must exceed {dpar.name} = {value:g}, unlike {rows_named(design.kept[early])}."
            )
    elif value == dpar.lower == 0 and dpar.upper == np.inf and not (dpar.name == "sigma" and design.formula.se):
        raise FormulaError(f"{dpar.name} must be positive.")


def has_rescor(design: Design) -> bool:
    formula, name = design.formula, design.family.name
    if (
        len(design.responses) < 2
        or formula.rescor is False
        or (formula.rescor is None and name not in ("gaussian", "student"))
    ):
        return False
    if name != "gaussian" or set(formula.response_terms) - {"weights"}:
        raise UnsupportedError(
            "Residual correlations are supported for the gaussian family without se(), cens() or trunc(). "
            "Use bf(..., rescor=False)."
        )
    return True


def simplex_names(predictor: Predictor, column: int) -> list[str]:
    """As the `coef` of the class simo: one for each mo() term of a column."""
    return [f"{predictor.names[column - predictor.start]}{k + 1}" for k in range(len(predictor.monotonic[column]))]


def default_priors(design: Design) -> tuple[Prior, ...]:
    rows = []
    for response in design.responses:
        y = response_values(design, response)
        for dpar in scalar_dpars(design):
            upper = float(y.min()) if dpar.typical == "least" else dpar.upper
            lb, ub = (bound if np.isfinite(bound) else None for bound in (dpar.lower, upper))
            text = _dpar_prior(design, response, dpar, "identity")
            rows.append(Prior(text, dpar.name, resp=response.name, lb=lb, ub=ub))
        for predictor in (one for one in design.predictors if one.resp == response.name):
            rows += _predictor_rows(design, predictor, response)
    if correlated := [group.name for group in design.groupings if any(len(block) > 1 for block in group.blocks)]:
        rows += [Prior("lkj(1)", "cor"), *(Prior("", "cor", group=name) for name in correlated)]
    if has_rescor(design):
        rows.append(Prior("lkj(1)", "rescor"))
    order = ("resp", "dpar", "nlpar", "class_", "group", "coef")
    return tuple(sorted(rows, key=lambda row: [collation_key(getattr(row, key)) for key in order]))


def _scaled_prior(design: Design, response: Response, link: str, located: Predictor | None = None) -> str:
    """A Student-t as wide as the response on the scale of a link, and for an intercept of mu centred on it too."""
    link, location, scale = "log" if design.family.log_scale else link, 0.0, 2.5
    if link in ("identity", "log", "inverse", "sqrt") and not response.is_factor:
        y = response_values(design, response)
        with np.errstate(all="ignore"):
            values = LINKS[link].forward(np.where(y == 0, 0.1, y) if link in ("log", "inverse") else y)
            median = np.median(values)
            median, mad = np.nan_to_num(r_round(np.array([median, 1.4826 * np.median(np.abs(values - median))]), 1))
        scale = max(scale, float(mad))
        if located:
            offsets = sum(design.observed[offset] for offset in located.side.offsets)
            location = float(median) - float(np.mean(offsets, dtype=np.longdouble))  # R's digits
    return f"student_t(3, {Number(location)}, {Number(scale)})"


def _dpar_prior(design: Design, response: Response, dpar: Dpar, link: str) -> str:
    text = dpar.prior if link == "identity" else dpar.intercept_prior
    if text == SCALED:
        return _scaled_prior(design, response, link)
    return text.replace("min_Y", f"min_Y_{response.name}") if response.name else text


def _predictor_rows(design: Design, predictor: Predictor, response: Response) -> Iterator[Prior]:
    def row(text: str, class_: str, coef: str = "", group: str = "", lb: float | None = None) -> Prior:
        return Prior(text, class_, coef, group, predictor.resp, predictor.dpar, predictor.nlpar, lb)

    if slopes := predictor.names[predictor.intercept is not None :]:
        yield from (row("", "b", coef) for coef in ("", *slopes))
    if predictor.centred:
        if dpar := next((dpar for dpar in design.family.dpars if dpar.name == predictor.dpar), None):
            yield row(_dpar_prior(design, response, dpar, dpar.link), "Intercept")
        else:
            yield row(_scaled_prior(design, response, design.family.link, predictor), "Intercept")
    if predictor.has_thresholds:
        yield from (row("", "Intercept", str(k)) for k in range(1, len(response.categories)))
    for column in predictor.monotonic:
        yield from (row("dirichlet(1)", "simo", name) for name in simplex_names(predictor, column))
    varying = {g.name: [name for owner, name in g.effects if owner is predictor] for g in design.groupings}
    if any(varying.values()):
        yield row(_scaled_prior(design, response, design.family.link), "sd", lb=0)
        yield from (row("", "sd", coef, group) for group, coefs in varying.items() if coefs for coef in ("", *coefs))
