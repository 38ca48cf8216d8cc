"""A formula applied to data."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from berm.arrays import Array
from berm.design.contrasts import Coding, Contrast, make_coding
from berm.design.data import Data, Value, check_text_predictor, column, load
from berm.design.expressions import Evaluator, columns_in
from berm.design.factors import collation_key, is_logical, occurring
from berm.design.groups import Grouping, combine, make_grouping
from berm.design.matrix import Layout, fill, make_layout
from berm.errors import DataError, FormulaError, UnsupportedError, listed, rows_named, suggest, warn
from berm.families.base import Family
from berm.formula.model import Formula
from berm.formula.syntax import Name, Node, names_in


@dataclass(frozen=True, eq=False)
class Design:
    """The matrices of the fitted rows, and all that was learned from the data to make them."""

    formula: Formula
    source: pd.DataFrame  # the data as given
    kept: Array  # positions of its complete rows
    contrasts: dict[str, Contrast]  # as the user gave them
    state: dict[str, Any]  # what scale(), poly() and the like learned
    codings: dict[Node, Coding]
    layout: Layout
    groupings: tuple[Grouping, ...]
    y: Array  # (rows,)
    se: Array | None  # (rows,)
    x: Array  # (rows, columns), not centred
    z: tuple[Array, ...]  # for each grouping, (rows, its coefs)
    codes: tuple[Array, ...]  # for each grouping, each row's level

    @property
    def columns(self) -> tuple[str, ...]:
        return self.layout.names

    @cached_property
    def data(self) -> pd.DataFrame:
        """The fitted rows."""
        return self.source.iloc[self.kept]

    @cached_property
    def centres(self) -> Array:
        """What is taken from each column of `x` so that the intercept refers to the predictors' means."""
        if not self.formula.centred:
            return np.zeros(len(self.columns))
        means = self.x.mean(axis=0)
        means += (self.x - means).mean(axis=0)  # recovers what the first sum lost over many rows
        # A balanced contrast has a mean of zero; rounding error must not tie its prior to the intercept's.
        means[np.abs(means) <= 1e-13 * np.abs(self.x).mean(axis=0)] = 0
        means[0] = 0
        return means


def make_design(formula: Formula, data: Data, family: Family, contrasts: Mapping[str, Contrast] | None) -> Design:
    frame = load(data)
    if formula.se and not family.takes_se:
        raise UnsupportedError(f"se() is not supported with the family {family.name}.")
    group_columns = list(dict.fromkeys(name for term in formula.group_terms for name in term.factors))
    outcomes = [formula.response, *([formula.se] if formula.se else [])]
    used = [name for node in outcomes + formula.variables for name in columns_in(node, frame)] + group_columns
    evaluator = Evaluator(frame, {})
    incomplete = evaluator.missing(list(dict.fromkeys(used)))
    kept = np.flatnonzero(~incomplete)
    if not len(kept):
        raise DataError(f"No row is complete in the columns {listed(dict.fromkeys(used))}.")

    # As in brms, a predictor's transform learns from all rows, and the response's from the complete ones.
    everywhere = {variable: evaluator.value(variable) for variable in formula.variables}
    evaluator.learning_rows = kept
    if formula.se:
        _check_se(formula, evaluator)
    if incomplete.any():
        warn(f"Rows with missing values are left out: {rows_named(np.flatnonzero(incomplete))}.")
    y = finite(formula.response, evaluator.numbers(formula.response), kept)
    check_support(formula, family, y, kept)
    se = finite(formula.se, evaluator.numbers(formula.se), kept) if formula.se else None
    values = {variable: finite(variable, value, kept) for variable, value in everywhere.items()}
    contrasts = _checked_contrasts(contrasts, values)
    codings = {
        variable: _coding(variable, everywhere[variable], value, frame, contrasts.get(_key(variable)))
        for variable, value in values.items()
        if isinstance(value, pd.Categorical)
    }
    layout = make_layout(formula.population, values, codings)

    groupings, codes = [], []
    for name in sorted({term.group for term in formula.group_terms}, key=collation_key):
        terms = [term for term in formula.group_terms if term.group == name]
        levels, keys = combine([evaluator.factor(Name(factor))[kept] for factor in terms[0].factors])
        groupings.append(make_grouping(terms, keys, values, codings))
        codes.append(levels)
    if not (layout.names or groupings):
        raise FormulaError(f"The model '{formula}' has no terms.")
    x = fill(layout, values, codings, len(kept))
    z = tuple(np.hstack([fill(part, values, codings, len(kept)) for part in g.layouts]) for g in groupings)
    return Design(
        formula, frame, kept, contrasts, evaluator.state, codings, layout, tuple(groupings), y, se, x, z, tuple(codes)
    )


def finite(node: Node, value: Value, rows: Array) -> Any:
    """The value in `rows`, where it must be defined."""
    value = value[rows]
    bad = value.isna() if isinstance(value, pd.Categorical) else ~np.isfinite(value).reshape(len(rows), -1).all(axis=1)
    if bad.any():
        raise DataError(f"'{node}' is infinite or undefined in {rows_named(rows[bad])}.")
    return value


def check_support(formula: Formula, family: Family, y: Array, rows: Array) -> None:
    if (outside := ~family.in_support(y)).any():
        raise DataError(
            f"The family {family.name} needs a {family.support} response, "
            f"but '{formula.response}' is not in {rows_named(rows[outside])}."
        )


def _check_se(formula: Formula, evaluator: Evaluator) -> None:
    """A study with an effect but no usable standard error is a mistake, not a row to drop."""
    assert formula.se is not None
    se, y = evaluator.numbers(formula.se), evaluator.numbers(formula.response)
    if (bad := ~np.isnan(y) & ~((se > 0) & np.isfinite(se))).any():
        raise DataError(
            f"se({formula.se}) must be positive and finite, but is {listed(se[bad], 8)} "
            f"in {rows_named(np.flatnonzero(bad))}."
        )
    variance = r"(?i)vi?|var|vi?[._].*|var[._].*|.*[._](?:v|vi|var)|.*variance.*"
    if isinstance(formula.se, Name) and re.fullmatch(variance, formula.se.name):
        warn(
            f"se() takes standard errors, but '{formula.se}' looks like a variance. If so, use se(sqrt({formula.se}))."
        )


def _key(variable: Node) -> str:
    return variable.name if isinstance(variable, Name) else str(variable)


def _checked_contrasts(contrasts: Mapping[str, Contrast] | None, values: Mapping[Node, Value]) -> dict[str, Contrast]:
    """The user's contrasts by variable. One given for a column also applies to `factor(column)`."""
    if contrasts is not None and not isinstance(contrasts, Mapping):
        raise DataError('contrasts must map factors to codings, as in {"group": "contr.sum"}.')
    factors = [variable for variable, value in values.items() if isinstance(value, pd.Categorical)]
    checked: dict[str, Contrast] = {}
    for name, contrast in (contrasts or {}).items():
        if not (matching := coded_by(name, factors)):
            numeric = any(_key(variable) == name for variable in values)
            advice = f"It is numeric; write factor({name})." if numeric else suggest(str(name), [*map(_key, factors)])
            raise DataError(f"contrasts names '{name}', which is not a factor of the model. {advice}")
        checked |= dict.fromkeys(map(_key, matching), contrast)
    return checked


def coded_by(name: str, variables: Iterable[Node]) -> list[Node]:
    """The variables that an entry of `contrasts` refers to."""
    return [
        variable
        for variable in variables
        if _key(variable) == name
        or (getattr(variable, "function", "") in ("factor", "as.factor") and names_in(variable) == [name])
    ]


def _coding(
    variable: Node, everywhere: Any, value: pd.Categorical, frame: pd.DataFrame, contrast: Contrast | None
) -> Coding:
    if isinstance(variable, Name) and contrast is None and not is_logical(value):
        check_text_predictor(column(frame, variable.name), everywhere)
    levels = occurring(value)
    coding = make_coding(_key(variable), levels, bool(value.ordered), contrast)
    if lost := sorted(set(occurring(everywhere)) - set(levels), key=collation_key):
        warn(f"'{variable}' has no complete row for {listed(lost)}, so {coding.name} is built on {listed(levels)}.")
    return coding
