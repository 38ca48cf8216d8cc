"""Predictions along one or two predictors, with the others held fixed."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from berm.design.design import Design
from berm.errors import BermError, check_count, choose
from berm.inference.estimates import central_interval, describe
from berm.inference.marginal.combinations import estimable, predictions
from berm.inference.marginal.predictors import (
    Names,
    Predictor,
    chosen_names,
    columns_of,
    expand,
    labels,
    population_columns,
    predictors,
    settings,
)
from berm.inference.predict import Kind, prepare
from berm.model.posterior import Posterior

Conditions: TypeAlias = pd.DataFrame | Mapping[str, Any] | None
STATISTICS = ["estimate__", "se__", "lower__", "upper__"]
_KINDS: dict[str, Kind] = {"posterior_epred": "epred", "posterior_linpred": "linpred", "posterior_predict": "predict"}


def model_predictors(design: Design) -> dict[str, Predictor]:
    formula = design.formula
    names = columns_of(design, [*formula.variables, *([formula.se] if formula.se else [])])
    return predictors(design, dict.fromkeys([*names, *(name for group in design.groupings for name in group.factors)]))


def read_effects(design: Design, effects: Names) -> list[tuple[str, ...]]:
    """By default, each term of one or two columns, with a numeric one first."""
    known = model_predictors(design)
    if effects is None:
        terms = [columns_of(design, term) for term in design.formula.population.terms]
        found = [tuple(sorted(names, key=lambda name: known[name].is_factor)) for names in terms if 0 < len(names) < 3]
    else:
        texts = [effects] if isinstance(effects, str) else [str(text) for text in effects]
        parts = [[text] if text in known else [part.strip() for part in text.split(":")] for text in texts]
        found = [tuple(chosen_names(names, known)) for names in parts]
    if not found or any(len(names) > 2 for names in found):
        raise BermError('An effect is one predictor or two, such as "x" or "x:group". Put a third in conditions=.')
    return list(dict.fromkeys(found))


def effect_grid(
    design: Design,
    effect: tuple[str, ...],
    conditions: Conditions,
    int_conditions: Mapping[str, Any] | None,
    resolution: int,
) -> pd.DataFrame:
    """The rows to predict. A grouping factor that nothing sets is left out."""
    check_count("resolution", resolution, 2)
    known = model_predictors(design)
    given = settings("int_conditions", int_conditions, known)
    axes, titles = {}, {}
    for position, name in enumerate(effect):
        values = given.get(name)
        if isinstance(values := values(known[name].cells) if callable(values) else values, Mapping):
            axes[name] = known[name].at(values.values())
            titles[name] = dict(zip(axes[name], map(str, values), strict=True))
        else:
            axes[name] = _span(known[name], position, resolution) if values is None else known[name].at(values)
        if not known[name].is_factor:
            axes[name] = axes[name].sort_values()
        axes[name] = axes[name].drop_duplicates()
    held = _conditions(conditions, known, effect)
    grid = expand(dict(reversed(axes.items())) | {"cond__": pd.Series(held.index)})
    grid = pd.concat([grid[list(effect)], held.iloc[grid["cond__"]].reset_index(drop=True)], axis=1)
    formula = design.formula
    for name in columns_of(design, [*formula.variables, *([formula.se] if formula.se else [])]):
        if name not in grid:
            grid[name] = known[name].typical.repeat(len(grid)).reset_index(drop=True)
    for position, name in enumerate(effect):
        shown = [titles[name][value] for value in grid[name]] if name in titles else grid[name]
        grid[f"effect{position + 1}__"] = shown
    return grid


def predict_grid(
    fit: Posterior, grid: pd.DataFrame, re_formula: str | None, method: str, prob: float, robust: bool, seed: int | None
) -> pd.DataFrame:
    choose("method", method, _KINDS)
    probs, design = central_interval(prob), fit.spec.design
    # As in brms, group terms without a stated level stand for a new one.
    unset = {name for group in design.groupings for name in group.factors} - set(grid)
    prediction = prepare(fit, grid, re_formula, allow_new_levels=bool(unset), seed=seed)
    values = np.empty((len(grid), len(STATISTICS)))
    for rows, draws in prediction.by_rows(_KINDS[method]):
        values[rows] = describe(draws, range(draws.shape[1]), robust, probs).to_numpy()
    if population_columns(design):
        values[~estimable(fit, predictions(fit, grid))] = np.nan
    return grid.assign(**dict(zip(STATISTICS, values.T, strict=True)))


def _span(predictor: Predictor, position: int, resolution: int) -> pd.Series:
    if predictor.is_factor:
        return predictor.levels
    x = predictor.cells.to_numpy(float)
    return pd.Series(
        x.mean() + x.std(ddof=1) * np.arange(-1, 2) if position else np.linspace(x.min(), x.max(), resolution)
    )


def _conditions(conditions: Conditions, known: Mapping[str, Predictor], effect: tuple[str, ...]) -> pd.DataFrame:
    """One row for each condition, with its title in `cond__`. The effect's own columns override it."""
    if conditions is None:
        conditions = {}
    try:
        single = isinstance(conditions, Mapping) and all(np.ndim(value) == 0 for value in conditions.values())
        table = pd.DataFrame([conditions] if single else conditions).reset_index(drop=True)
    except (TypeError, ValueError):
        table = pd.DataFrame()
    if not len(table):
        raise BermError(
            "conditions must be a table with one row for each condition, or a dict of equally long columns."
        )
    names = chosen_names([name for name in table if name != "cond__"], known)
    held = pd.DataFrame({name: known[name].at(table[name]) for name in names if name not in effect}, table.index)
    if "cond__" in table:
        held["cond__"] = labels(table["cond__"])
    else:
        cells = {name: labels(held[name]) for name in held}
        held["cond__"] = [" & ".join(f"{name} = {cells[name][i]}" for name in cells) for i in held.index]
    held = held.drop_duplicates().reset_index(drop=True)
    if held["cond__"].duplicated().any():
        raise BermError("Each row of conditions needs its own title in cond__.")
    return held
