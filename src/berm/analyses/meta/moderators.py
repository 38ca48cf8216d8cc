"""The moderators of a meta-analysis, the subgroups that they form, and the average effect at given values of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from berm.arrays import Array
from berm.design.data import Data
from berm.design.design import Design
from berm.design.factors import as_factor
from berm.design.groups import combine
from berm.inference.marginal.predictors import Predictor, columns_of, population_columns, predictors
from berm.inference.predict import posterior_linpred
from berm.model.posterior import Posterior


@dataclass(frozen=True, eq=False)
class Subgroup:
    label: str  # such as "alloc = random"; empty where all rows form one group
    rows: Array


def mean_columns(design: Design) -> list[str]:
    """The columns that the average effect depends on."""
    return population_columns(design, design.predictors[0])


def by_columns(design: Design) -> list[str]:
    """The columns that tau depends on, through `gr(by = )`."""
    return columns_of(design, (term.by for term in design.formula.group_terms if term.by))


def moderators(design: Design) -> dict[str, Predictor]:
    by = by_columns(design)
    found = predictors(design, [*mean_columns(design), *by])
    return {name: replace(one, is_factor=one.is_factor or name in by) for name, one in found.items()}


def factor_names(design: Design) -> list[str]:
    return [name for name, one in moderators(design).items() if one.is_factor]


def numeric_means(design: Design) -> dict[str, float]:
    return {name: float(one.typical[0]) for name, one in moderators(design).items() if not one.is_factor}


def subgroups(design: Design, factors: Iterable[str]) -> list[Subgroup]:
    """One for each combination of levels that occurs."""
    if not (names := list(factors)):
        return [Subgroup("", np.arange(len(design.y)))]
    codes, keys = combine([as_factor(design.data[name]) for name in names])
    return [
        Subgroup(setting_text(dict(zip(names, key, strict=True))), np.flatnonzero(codes == code))
        for code, key in enumerate(keys)
    ]


def typical_rows(design: Design, groups: Iterable[Subgroup]) -> pd.DataFrame:
    """New data with a row for each subgroup, and the numeric moderators at their means over all rows."""
    rows = design.data.iloc[[group.rows[0] for group in groups]].reset_index(drop=True)
    for name, mean in numeric_means(design).items():
        rows[name] = mean
    return rows


def average_effect(fit: Posterior, newdata: Data | None = None) -> Array:
    """(draws, rows), without any group effect."""
    return posterior_linpred(fit, newdata, re_formula="NA")


def setting_text(values: Mapping[str, object]) -> str:
    return ", ".join(f"{name} = {value_text(value)}" for name, value in values.items())


def value_text(value: object) -> str:
    """A number to four significant digits, but with all of those before the point."""
    if not isinstance(value, float):
        return str(value)
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:z.4g}"
