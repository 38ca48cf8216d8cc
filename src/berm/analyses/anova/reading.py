"""From a user's long, trial-level or wide table to one row for each participant and cell."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from berm.analyses.anova.design import AnovaDesign
from berm.design.data import Data, load
from berm.design.expressions import Evaluator, finite
from berm.design.factors import label
from berm.errors import BermError, DataError, listed, rows_named, warn
from berm.formula.syntax import Name

Names: TypeAlias = str | Sequence[str] | None
Within: TypeAlias = Names | Mapping[str, Sequence[object]]


def as_names(names: Names | Mapping[str, Any]) -> tuple[str, ...]:
    return () if names is None else (names,) if isinstance(names, str) else tuple(names)


def read_design(
    data: Data, dv: str | Sequence[str], between: Names, within: Within, covariates: Names, subject: str | None
) -> AnovaDesign:
    groups, repeated, measured, outcomes = map(as_names, (between, within, covariates, dv))
    roles = [*outcomes, *groups, *repeated, *measured, *as_names(subject)]
    if twice := [name for name in dict.fromkeys(roles) if roles.count(name) > 1]:
        raise BermError(f"{listed(twice)} is named twice. A column can have only one role.")
    if not (outcomes and (groups or repeated or measured)):
        raise BermError("Name the outcome in dv=, and at least one column in between=, within= or covariates=.")
    is_wide, evaluator = len(outcomes) > 1, Evaluator(load(data), {})
    if repeated and subject is None and not is_wide:
        raise BermError("Repeated measures need subject=, or the wide layout: dv=[one column for each cell].")
    if isinstance(within, Mapping) and not is_wide:
        raise BermError("within= maps factors to levels only in the wide layout, where dv= lists several columns.")
    factors = (*groups, *(() if is_wide else repeated), *as_names(subject))
    table = pd.DataFrame(
        {name: evaluator.factor(Name(name)) for name in factors}
        | {name: evaluator.numbers(Name(name)) for name in (*outcomes, *measured)}
    )
    for name in (*outcomes, *measured):
        finite(Name(name), table[name].to_numpy(), np.flatnonzero(table[name].notna()))
    if is_wide:
        outcome, subject = _unused("response", roles), subject or _unused("subject", roles)
        table = _lengthened(table, outcomes, within, outcome, subject)
    else:
        (outcome,) = outcomes
    table, notes = _complete(table)
    if subject is not None:
        _check_one_group_each(table, groups, subject)
        table, averaged = _cell_means(table, [subject, *groups, *repeated])
        notes += averaged
    return AnovaDesign(table.reset_index(drop=True), outcome, groups, repeated, measured, subject, tuple(notes))


def _unused(name: str, taken: list[str]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name


def _lengthened(table: pd.DataFrame, outcomes: tuple[str, ...], within: Within, dv: str, subject: str) -> pd.DataFrame:
    """The index keeps the rows' positions in the user's table."""
    names = as_names(within)
    given = within if isinstance(within, Mapping) else dict.fromkeys(names, outcomes)
    levels = [list(dict.fromkeys(map(label, given[name]))) for name in names]
    if math.prod(map(len, levels)) != len(outcomes) or any(isinstance(given[name], str) for name in names):
        raise BermError(
            f"dv= lists {len(outcomes)} columns, so within= must give distinct levels that make {len(outcomes)} cells, "
            'as in within={"side": ["left", "right"], "load": ["low", "high"]}. The last factor varies fastest.'
        )
    if subject not in table:
        table[subject] = pd.Categorical.from_codes(table.index, (table.index + 1).astype(str))
    long = table.drop(columns=list(outcomes)).loc[table.index.repeat(len(outcomes))]
    cells = np.unravel_index(np.tile(np.arange(len(outcomes)), len(table)), [len(one) for one in levels])
    for name, codes, labels in zip(names, cells, levels, strict=True):
        long[name] = pd.Categorical.from_codes(codes, labels)
    long[dv] = table[list(outcomes)].to_numpy().ravel()
    return long


def _complete(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    incomplete, notes = table.isna().any(axis=1).to_numpy(), []
    if incomplete.all():
        raise DataError(f"No row is complete in the columns {listed(table.columns)}.")
    if incomplete.any():
        notes.append(f"Observations with missing values are left out: {rows_named(table.index[incomplete].unique())}.")
        warn(notes[0])
    table = table[~incomplete].copy()
    for name in table.select_dtypes("category"):
        table[name] = table[name].cat.remove_unused_categories()
    return table, notes


def _check_one_group_each(table: pd.DataFrame, between: tuple[str, ...], subject: str) -> None:
    for name in between:
        counts = table.groupby(subject, observed=True)[name].nunique()
        if len(mixed := counts.index[counts > 1]):
            raise DataError(
                f"'{name}' is a between factor, but {subject} {listed(mixed, 6)} is in several of its groups. "
                "If ids restart in each group, give each person their own; "
                f"if people did several levels, move '{name}' to within=."
            )


def _cell_means(table: pd.DataFrame, keys: list[str]) -> tuple[pd.DataFrame, list[str]]:
    cells = table.groupby(keys, observed=True, sort=False)
    if (counts := cells.size()).max() == 1:
        return table, []
    span = f"{counts.min()} to {counts.max()}" if counts.min() < counts.max() else counts.min()
    note = (
        f"Trials are averaged to one mean for each {keys[0]} and cell ({span} trials each); all means weigh the same."
    )
    return cells.mean().reset_index(), [note]
