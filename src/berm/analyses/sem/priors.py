"""Default priors that scale with the data, the user's priors in their place, and the signs of factors."""

from dataclasses import replace

import numpy as np

from berm.analyses.sem.ram import Ram
from berm.analyses.sem.starts import by_parameter, rough_covariance, row_units
from berm.analyses.sem.structure import COVARIANCE, INTERCEPT, LOADING, REGRESSION, Row
from berm.errors import UnsupportedError
from berm.priors.prior import Prior, Priors, as_priors
from berm.priors.table import PriorTable

_CLASSES = {LOADING: "loading", REGRESSION: "b", INTERCEPT: "Intercept", COVARIANCE: "cor"}
_WIDTH = 2.5  # in standard units


def class_of(row: Row) -> str:
    return "sd" if row.is_variance else _CLASSES[row.op]


def coef_of(row: Row) -> str:
    """What `coef=` calls a free row's parameter."""
    return row.label or (row.lhs if row.is_variance else row.name)


def prior_table(ram: Ram, priors: Priors) -> PriorTable:
    structure, moments = ram.structure, ram.moments
    # An intercept is a value at zero, which may lie many sds from the data.
    reach = 1 + np.abs(moments.mean / moments.sd).max()
    signs, defaults = factor_signs(ram), dict[tuple[str, str], Prior]()
    for (name, rows), unit in zip(structure.free.items(), by_parameter(ram, row_units(ram)), strict=True):
        kinds, kind = {class_of(row) for row in rows}, class_of(rows[0])
        if len(kinds) > 1 and kinds & {"sd", "cor"}:
            raise UnsupportedError(f"The label '{name}' ties a variance or covariance to another kind of parameter.")
        defaults.setdefault((kind, ""), Prior("lkj(1)" * (kind == "cor"), kind))
        if kind != "cor":
            width = _WIDTH * (np.sqrt(unit) if kind == "sd" else unit * reach if kind == "Intercept" else unit)
            bounds = {"lb" if signs[name] > 0 else "ub": 0.0} if name in signs else {"lb": 0.0} if kind == "sd" else {}
            defaults[kind, coef_of(rows[0])] = replace(
                Prior(f"normal(0, {width:.2g})", kind, coef_of(rows[0])), **bounds
            )  # type: ignore[arg-type]
    by_coef = {coef: kind for kind, coef in defaults if coef}
    # A label or a name is enough to say which parameter is meant.
    stated = [replace(p, class_=by_coef.get(p.coef, "b")) if p.class_ == "b" else p for p in as_priors(priors)]
    order = list(dict.fromkeys(kind for kind, _ in defaults))
    return PriorTable(tuple(sorted(defaults.values(), key=lambda row: order.index(row.class_))), tuple(stated))


def factor_signs(ram: Ram) -> dict[str, float]:
    """For each factor that could be mirrored without changing the likelihood, one loading and the sign that it keeps.

    It is the first loading, kept positive. If that indicator is weak, its sign would hardly separate the mirror images,
    so the strongest is kept on the side that makes the first more likely positive.
    """
    structure, covariance = ram.structure, rough_covariance(ram)
    correlation = covariance / np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
    signs = {}
    for factors in _mirrored_together(ram):
        own = [i for i in ram.free_rows if structure.rows[i].op == LOADING and structure.rows[i].lhs == factors[0]]
        if own:
            among = correlation[np.ix_(ram.to[own], ram.to[own])]
            pattern = np.linalg.eigh(among)[1][:, -1]
            strength = np.abs(among - np.eye(len(own))) @ np.abs(pattern)
            anchor = 0 if strength[0] >= 0.7 * strength.max() else int(strength.argmax())
            row = structure.rows[own[anchor]]
            signs[row.label or row.name] = -1.0 if pattern[0] * pattern[anchor] < 0 else 1.0
    return signs


def _mirrored_together(ram: Ram) -> list[list[str]]:
    """Sets of factors, joined by shared labels or fixed values, whose common sign nothing in the model sets."""
    structure = ram.structure
    groups = [{name} for name in structure.latent]
    ties = [[row] for row in structure.rows if row.fixed] + [
        rows for rows in structure.free.values() if len(rows) > 1 and rows[0].op == LOADING
    ]
    for rows in ties:
        touched = {name for row in rows for name in (row.ends if row.fixed else [row.lhs])}
        joined = set().union(*(group for group in groups if group & touched))
        groups = [group for group in groups if not group & touched] + [joined] * bool(joined)

    def flips(row: Row, group: set[str]) -> bool:
        return row.lhs in group if row.op == INTERCEPT else (row.lhs in group) != (row.rhs in group)

    return [
        sorted(group, key=structure.latent.index)
        for group in groups
        if not any(row.fixed and flips(row, group) for row in structure.rows)
        and all(len({flips(row, group) for row in rows}) == 1 for rows in structure.free.values())
    ]
