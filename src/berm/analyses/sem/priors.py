"""Default priors that scale with the data, and the user's priors in their place."""

from dataclasses import replace

import numpy as np

from berm.analyses.sem.ram import Ram
from berm.analyses.sem.signs import factor_signs
from berm.analyses.sem.starts import by_parameter, row_units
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
            side = 1.0 if kind == "sd" else signs.get(name, 0.0)
            lb, ub = 0.0 if side > 0 else None, 0.0 if side < 0 else None
            defaults[kind, coef_of(rows[0])] = Prior(f"normal(0, {width:.2g})", kind, coef_of(rows[0]), lb=lb, ub=ub)
    by_coef = {coef: kind for kind, coef in defaults if coef}
    # A label or a name is enough to say which parameter is meant.
    stated = [replace(p, class_=by_coef.get(p.coef, "b")) if p.class_ == "b" else p for p in as_priors(priors)]
    order = list(dict.fromkeys(kind for kind, _ in defaults))
    return PriorTable(tuple(sorted(defaults.values(), key=lambda row: order.index(row.class_))), tuple(stated))
