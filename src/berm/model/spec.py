"""The model as every engine sees it: a design, and one distribution for each parameter."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from berm.arrays import Array
from berm.design.ambiguities import check_numerals_ascend
from berm.design.contrasts import ORDER_DEPENDENT, Contrast, check_not_short
from berm.design.data import Data
from berm.design.design import Design, make_design
from berm.design.groups import Grouping
from berm.design.predictors import Predictor
from berm.design.responses import Response
from berm.errors import PriorError
from berm.families import brmsfamily
from berm.families.base import Family
from berm.formula.model import Formula, whole_formula
from berm.formula.syntax import plain_text
from berm.model.base import Spec
from berm.model.defaults import default_priors, has_rescor, response_values, scalar_dpars, simplex_names
from berm.priors.distributions import LEAST_RESPONSE, Distribution
from berm.priors.lkj import pairs, partial_shape
from berm.priors.prior import Prior, Priors, as_priors
from berm.priors.table import PriorTable


def sd_name(grouping: Grouping, coef: int) -> str:
    return f"sd_{grouping.name}__{grouping.coefs[coef]}"


def cor_name(grouping: Grouping, first: int, second: int) -> str:
    return f"cor_{grouping.name}__{grouping.coefs[first]}__{grouping.coefs[second]}"


def cor_pairs(grouping: Grouping) -> list[tuple[int, int]]:
    return [(block[i], block[j]) for block in grouping.blocks for i, j in pairs(len(block))]


def suffixed(name: str, suffix: str) -> str:
    return f"{name}_{suffix}" if suffix else name


def threshold_names(response: Response) -> list[str]:
    """The parameters, which refer to the predictors' means as a centred intercept does."""
    return [f"{suffixed('Intercept', response.name)}[{k}]" for k in range(1, len(response.categories))]


@dataclass(frozen=True)
class Simplex:
    """The shares of a mo() term's steps. Each breaks a Beta-distributed piece off what the earlier ones left."""

    name: str
    steps: int
    row: Prior

    @property
    def breaks(self) -> list[str]:
        return [f"break_{self.name}[{k}]" for k in range(1, self.steps)]


@dataclass(frozen=True, eq=False)
class ModelSpec(Spec):
    design: Design
    priors: PriorTable
    prior_only: bool = False  # whether the likelihood is left out

    @property
    def family(self) -> Family:
        return self.design.family

    @property
    def title(self) -> str:
        return str(self.design.formula)

    @property
    def groupings(self) -> tuple[Grouping, ...]:
        return self.design.groupings

    @cached_property
    def coefficients(self) -> tuple[str, ...]:
        """The parameter of each column of `centred_x`: a centred `Intercept`, `b_`, or `bsp_` under mo()."""
        return tuple(
            suffixed("Intercept", one.prefix)
            if i == one.intercept
            else f"{'bsp' if i in one.monotonic else 'b'}_{self.design.columns[i]}"
            for one in self.design.predictors
            for i in one.columns
        )

    @property
    def centred_x(self) -> Array:
        return self.design.x - self.design.centres

    @cached_property
    def sds(self) -> tuple[str, ...]:
        return tuple(sd_name(g, i) for g in self.design.groupings for i in range(len(g.coefs)))

    @cached_property
    def cors(self) -> tuple[str, ...]:
        return tuple(cor_name(g, i, j) for g in self.design.groupings for i, j in cor_pairs(g))

    @cached_property
    def dpars(self) -> tuple[str, ...]:
        """The family's parameters that are single numbers, such as sigma."""
        return tuple(suffixed(d.name, r.name) for d in scalar_dpars(self.design) for r in self.design.responses)

    @property
    def has_sigma(self) -> bool:
        return "sigma" in self.dpars

    @property
    def fixed_sigma(self) -> float | None:
        """The value that a formula or a constant prior gives sigma."""
        if self.has_sigma and (prior := self.distributions["sigma"]).is_constant:
            return prior.lower
        return self.design.formula.fixed.get("sigma")

    @cached_property
    def simplexes(self) -> dict[int, list[Simplex]]:
        """For each column under mo(), one for each of its mo() terms."""
        return {
            column: [
                Simplex(f"simo_{one.named(name)}", len(self.design.state[str(call)]) - 1, self._row(one, "simo", name))
                for name, call in zip(simplex_names(one, column), calls, strict=True)
            ]
            for one in self.design.predictors
            for column, calls in one.monotonic.items()
        }

    @cached_property
    def rescor_partials(self) -> dict[tuple[int, int], str]:
        """The residuals' partial correlations on a C-vine, each mapped to (0, 1)."""
        size = len(self.design.responses) * has_rescor(self.design)
        return {(i, j): f"partial_rescor[{i + 1},{j + 1}]" for i, j in pairs(size)}

    @cached_property
    def auxiliaries(self) -> tuple[str, ...]:
        """The parameters other than coefficients, sds and correlations of group effects."""
        return tuple(name for name in self.distributions if name not in {*self.coefficients, *self.sds})

    @cached_property
    def is_gaussian(self) -> bool:
        """Whether the response, or its log, is normal around one linear predictor, with one sigma or known errors."""
        design, formula = self.design, self.design.formula
        is_fixed = formula.fixed and not formula.fcor
        is_plain = len(design.predictors) == 1 and not (formula.nl or is_fixed or self.simplexes)
        return (
            is_plain
            and self.family.is_normal
            and self.family.link == "identity"
            and set(formula.response_terms) <= {"se"}
        )

    def _row(self, predictor: Predictor, class_: str, coef: str = "", group: str = "") -> Prior:
        return self.priors.in_use(Prior("", class_, coef, group, predictor.resp, predictor.dpar, predictor.nlpar))[0]

    @cached_property
    def prior_rows(self) -> dict[str, Prior]:
        """The prior in use for each coefficient, threshold, sd and dpar, by the parameter's name."""
        design, rows = self.design, dict[str, Prior]()
        for one in design.predictors:
            if one.has_thresholds:
                response = design.response_named(one.resp)
                rows |= {
                    name: self._row(one, "Intercept", str(k)) for k, name in enumerate(threshold_names(response), 1)
                }
            for i, name in zip(one.columns, one.names, strict=True):
                rows[self.coefficients[i]] = (
                    self._row(one, "Intercept") if i == one.intercept else self._row(one, "b", name)
                )
        for grouping in design.groupings:
            for i in range(len(grouping.coefs)):
                owner, name = grouping.effect_of(i)
                rows[sd_name(grouping, i)] = self._row(owner, "sd", name, grouping.name)
        for dpar, response in ((dpar, response) for dpar in scalar_dpars(design) for response in design.responses):
            rows[suffixed(dpar.name, response.name)] = self.priors.in_use(Prior("", dpar.name, resp=response.name))[0]
        return {name: self._with_minimum(row) if "min_Y" in row.text else row for name, row in rows.items()}

    def _with_minimum(self, row: Prior) -> Prior:
        """The prior with the smallest value of its response in place of min_Y."""
        response = self.design.response_named(row.resp)
        if set(LEAST_RESPONSE.findall(row.text)) - {"min_Y", suffixed("min_Y", row.resp)}:
            raise PriorError(f"In {row}: the smallest response is called {suffixed('min_Y', row.resp)}.")
        return replace(
            row, text=LEAST_RESPONSE.sub(repr(float(response_values(self.design, response).min())), row.text)
        )

    @cached_property
    def distributions(self) -> dict[str, Distribution]:
        """Every parameter's prior, apart from correlations of group effects. Equal ones share what they cache."""
        made: dict[tuple[object, ...], Distribution] = {}
        result = {}
        for name, row in self.prior_rows.items():
            key = (row.text, row.class_, row.lb, row.ub)
            result[name] = made[key] = made.get(key) or row.distribution
        for dpar, response in ((d, r) for d in scalar_dpars(self.design) for r in self.design.responses):
            prior = result[name := suffixed(dpar.name, response.name)]
            if prior.lower < dpar.lower or prior.upper > dpar.upper:
                result[name] = prior.within(dpar.lower, dpar.upper)
        for simplex in (simplex for simplexes in self.simplexes.values() for simplex in simplexes):
            alpha = simplex.row.distribution.parameters
            if len(alpha := alpha * simplex.steps if len(alpha) == 1 else alpha) != simplex.steps:
                raise PriorError(
                    f"{simplex.row} needs one concentration, or one for each of its {simplex.steps} steps."
                )
            result |= {
                n: Distribution("beta", (alpha[k], sum(alpha[k + 1 :])), 0, 1) for k, n in enumerate(simplex.breaks)
            }
        for (i, _), name in self.rescor_partials.items():
            eta = self.priors.in_use(Prior("", "rescor"))[0].distribution.parameters[0]
            result[name] = Distribution("beta", (partial_shape(eta, len(self.design.responses), i),) * 2, 0, 1)
        return result

    @cached_property
    def ordered(self) -> list[list[str]]:
        """Sets of thresholds that must increase. Their priors are independent but for that."""
        return [threshold_names(response) for response in self.design.responses if self.family.ordered_thresholds]

    @property
    def log_ordering_constant(self) -> float:
        """What renormalises the thresholds' priors after they are cut to increasing order; NaN if they differ."""
        alike = all(len({self.distributions[name] for name in names}) == 1 for names in self.ordered)
        return sum(math.lgamma(len(names) + 1) for names in self.ordered) if alike else math.nan

    def lkj(self, grouping: Grouping) -> float:
        """The eta of the LKJ prior on each correlated block of a grouping that has one."""
        return self.priors.in_use(Prior("", "cor", group=grouping.name))[0].distribution.parameters[0]

    @cached_property
    def cor_priors(self) -> dict[str, str]:
        return {cor_name(g, i, j): f"lkj({self.lkj(g):g})" for g in self.groupings for i, j in cor_pairs(g)}

    def cor_shape(self, name: str) -> float:
        return next(
            partial_shape(self.lkj(grouping), len(block), 0)
            for grouping in self.groupings
            for block in grouping.blocks
            if any(cor_name(grouping, block[i], block[j]) == name for i, j in pairs(len(block)))
        )

    def dependence(self, names: Collection[str]) -> str:
        if any(name in thresholds for name in names for thresholds in self.ordered):
            return "There is no Bayes factor for a threshold of a cumulative model, whose prior depends on the others'."
        return ""


def make_spec(
    formula: str | Formula,
    data: Data,
    family: str | Family = "gaussian",
    priors: Priors = None,
    contrasts: Mapping[str, Contrast] | None = None,
    prior_only: bool = False,
    data2: Mapping[str, Any] | None = None,
) -> ModelSpec:
    design = make_design(whole_formula(formula), data, brmsfamily(family), contrasts, data2)
    for variable, coding in design.codings.items():
        check_not_short(name := plain_text(variable), coding, design.contrasts.get(name))
        if coding.name in ORDER_DEPENDENT:
            check_numerals_ascend(variable, coding.levels, coding.name)
    for response in design.responses if design.family.response == "binary" else ():
        check_numerals_ascend(response.node, response.categories, "Which value is a success")
    return ModelSpec(design, PriorTable(default_priors(design), as_priors(priors)), prior_only)
