"""The model as every engine sees it: design, family and one distribution for each parameter."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from berm.arrays import Array
from berm.design.contrasts import Contrast
from berm.design.data import Data
from berm.design.design import Design, make_design
from berm.design.factors import collation_key
from berm.design.groups import Grouping
from berm.families import brmsfamily
from berm.families.base import Family
from berm.formula.arithmetic import r_round
from berm.formula.model import Formula, bf
from berm.formula.syntax import Number
from berm.priors.distributions import Distribution
from berm.priors.lkj import pairs
from berm.priors.prior import Prior, Priors, as_priors
from berm.priors.table import PriorTable


def sd_name(grouping: Grouping, coef: int) -> str:
    return f"sd_{grouping.name}__{grouping.coefs[coef]}"


def cor_name(grouping: Grouping, first: int, second: int) -> str:
    return f"cor_{grouping.name}__{grouping.coefs[first]}__{grouping.coefs[second]}"


def cor_pairs(grouping: Grouping) -> list[tuple[int, int]]:
    return [(block[i], block[j]) for block in grouping.blocks for i, j in pairs(len(block))]


@dataclass(frozen=True, eq=False)
class ModelSpec:
    design: Design
    family: Family
    priors: PriorTable
    prior_only: bool = False  # whether the likelihood is left out

    @cached_property
    def coefficients(self) -> tuple[str, ...]:
        """The parameters that multiply `centred_x`: `Intercept` if it is centred, and `b_` names."""
        names = [f"b_{name}" for name in self.design.columns]
        return ("Intercept", *names[1:]) if self.design.formula.centred else tuple(names)

    @property
    def centred_x(self) -> Array:
        return self.design.x - self.design.centres

    @cached_property
    def sds(self) -> tuple[str, ...]:
        return tuple(sd_name(g, i) for g in self.design.groupings for i in range(len(g.coefs)))

    @cached_property
    def cors(self) -> tuple[str, ...]:
        return tuple(cor_name(g, i, j) for g in self.design.groupings for i, j in cor_pairs(g))

    @property
    def has_sigma(self) -> bool:
        return self.design.formula.has_sigma

    @cached_property
    def prior_rows(self) -> dict[str, Prior]:
        """The prior in use for each coefficient, sd and sigma, by the parameter's name."""
        targets = {
            name: ("Intercept", "", "") if name == "Intercept" else ("b", column, "")
            for name, column in zip(self.coefficients, self.design.columns, strict=True)
        }
        for grouping in self.design.groupings:
            targets |= {sd_name(grouping, i): ("sd", coef, grouping.name) for i, coef in enumerate(grouping.coefs)}
        if self.has_sigma:
            targets["sigma"] = ("sigma", "", "")
        return {name: self.priors.in_use(*target)[0] for name, target in targets.items()}

    @cached_property
    def distributions(self) -> dict[str, Distribution]:
        """`prior_rows` as distributions. Equal ones are one object, so that they share what they cache."""
        made: dict[tuple[object, ...], Distribution] = {}
        result = {}
        for name, row in self.prior_rows.items():
            key = (row.text, row.class_, row.lb, row.ub)
            result[name] = made[key] = made.get(key) or row.distribution
        return result

    def lkj(self, grouping: Grouping) -> float:
        """The eta of the LKJ prior on each correlated block of a grouping that has one."""
        return self.priors.in_use("cor", "", grouping.name)[0].distribution.parameters[0]


def make_spec(
    formula: str | Formula,
    data: Data,
    family: str | Family = "gaussian",
    priors: Priors = None,
    contrasts: Mapping[str, Contrast] | None = None,
    prior_only: bool = False,
) -> ModelSpec:
    family = brmsfamily(family)
    design = make_design(bf(formula), data, family, contrasts)
    return ModelSpec(design, family, PriorTable(_default_priors(design, family), as_priors(priors)), prior_only)


def _default_priors(design: Design, family: Family) -> tuple[Prior, ...]:
    """brms's rows and defaults, in its order."""
    y = family.to_normal(design.y)
    median = float(np.median(y))
    location = float(r_round(median, 1))
    scale = max(2.5, float(r_round(1.4826 * float(np.median(np.abs(y - median))), 1)))
    half_t = f"student_t(3, 0, {Number(scale)})"

    centred = design.formula.centred
    rows = [Prior("", "b", coef) for coef in ("", *design.columns[centred:])] if design.columns[centred:] else []
    if correlated := [grouping.name for grouping in design.groupings if cor_pairs(grouping)]:
        rows += [Prior("lkj(1)", "cor"), *(Prior("", "cor", group=name) for name in correlated)]
    if centred:
        rows.append(Prior(f"student_t(3, {Number(location)}, {Number(scale)})", "Intercept"))
    if design.groupings:
        rows.append(Prior(half_t, "sd", lb=0))
        rows += [
            Prior("", "sd", coef, grouping.name) for grouping in design.groupings for coef in ("", *grouping.coefs)
        ]
    if design.formula.has_sigma:
        rows.append(Prior(half_t, "sigma", lb=0))
    return tuple(sorted(rows, key=lambda row: [collation_key(part) for part in (row.class_, row.group, row.coef)]))
