"""brms's default priors, and the rows of its prior table."""

from collections.abc import Iterator

import numpy as np

from berm.arrays import Array
from berm.design.design import Design
from berm.design.factors import collation_key
from berm.design.predictors import Predictor
from berm.design.responses import Response
from berm.errors import FormulaError, UnsupportedError
from berm.families.base import Dpar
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
    for dpar in dpars:
        if not dpar.lower <= formula.fixed.get(dpar.name, dpar.lower) <= dpar.upper:
            raise FormulaError(f"{dpar.name} must lie between {dpar.lower:g} and {dpar.upper:g}.")
    return [dpar for dpar in dpars if dpar.name not in (*formula.sides, *formula.fixed) and dpar.fixed is None]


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
        scale = Number(_location_and_scale(design, y, "identity")[1])
        for dpar in scalar_dpars(design):
            upper = float(y.min()) if dpar.typical == "least" else dpar.upper
            lb, ub = (bound if np.isfinite(bound) else None for bound in (dpar.lower, upper))
            rows.append(Prior(dpar.prior.format(scale=scale), dpar.name, resp=response.name, lb=lb, ub=ub))
        for predictor in (one for one in design.predictors if one.resp == response.name):
            rows += _predictor_rows(design, predictor, response)
    if correlated := [group.name for group in design.groupings if any(len(block) > 1 for block in group.blocks)]:
        rows += [Prior("lkj(1)", "cor"), *(Prior("", "cor", group=name) for name in correlated)]
    if has_rescor(design):
        rows.append(Prior("lkj(1)", "rescor"))
    order = ("resp", "dpar", "nlpar", "class_", "group", "coef")
    return tuple(sorted(rows, key=lambda row: [collation_key(getattr(row, key)) for key in order]))


def _location_and_scale(design: Design, y: Array, link: str) -> tuple[float, float]:
    """The response's median and MAD on the scale of a link, where that has a meaning."""
    link = "log" if design.family.log_scale else link
    if link not in ("identity", "log", "inverse", "sqrt") or design.responses[0].categories:
        return 0.0, 2.5
    with np.errstate(all="ignore"):
        values = LINKS[link].forward(np.where(y == 0, 0.1, y) if link in ("log", "inverse") else y)
        median = np.median(values)
        location, scale = np.nan_to_num(r_round(np.array([median, 1.4826 * np.median(np.abs(values - median))]), 1))
    return float(location), max(2.5, float(scale))


def _predictor_rows(design: Design, predictor: Predictor, response: Response) -> Iterator[Prior]:
    location, scale = _location_and_scale(design, response_values(design, response), design.family.link)

    def row(text: str, class_: str, coef: str = "", group: str = "", lb: float | None = None) -> Prior:
        return Prior(text, class_, coef, group, predictor.resp, predictor.dpar, predictor.nlpar, lb)

    if slopes := predictor.names[predictor.intercept is not None :]:
        yield from (row("", "b", coef) for coef in ("", *slopes))
    if predictor.centred:
        location -= sum(float(design.observed[offset].mean()) for offset in predictor.side.offsets)
        dpar = next((dpar for dpar in design.family.dpars if dpar.name == predictor.dpar), None)
        text = f"student_t(3, {Number(location)}, {Number(scale)})"
        if dpar:
            own_scale = Number(_location_and_scale(design, response_values(design, response), "identity")[1])
            text = dpar.prior.format(scale=own_scale) if dpar.link == "identity" else dpar.intercept_prior
        yield row(text, "Intercept")
    if predictor.has_thresholds:
        yield from (row("", "Intercept", str(k)) for k in range(1, len(response.categories)))
    for column in predictor.monotonic:
        yield from (row("dirichlet(1)", "simo", name) for name in simplex_names(predictor, column))
    varying = {g.name: [name for owner, name in g.effects if owner is predictor] for g in design.groupings}
    if any(varying.values()):
        yield row(f"student_t(3, 0, {Number(scale)})", "sd", lb=0)
        yield from (row("", "sd", coef, group) for group, coefs in varying.items() if coefs for coef in ("", *coefs))
