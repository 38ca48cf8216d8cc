"""The reference grid, and means and slopes averaged over it (Searle, Speed and Milliken, 1980)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from berm.arrays import Array
from berm.design.predictors import Predictor as LinearPredictor
from berm.errors import BermError, choose, listed
from berm.inference.marginal.combinations import Combinations, predictions
from berm.inference.marginal.predictors import (
    Axes,
    Names,
    Predictor,
    chosen_names,
    expand,
    labels,
    population_columns,
    predictors,
    settings,
)
from berm.model.posterior import Posterior

CellWeights = str | Sequence[float] | Array


@dataclass(frozen=True, eq=False)
class Margins:
    """One combination of the coefficients for each row of `expand(axes)`."""

    axes: Axes
    by: tuple[str, ...]  # the last of the axes; contrasts are taken within these
    rows: Combinations
    others: Axes  # the rest of the reference grid, which is averaged over


def arranged(axes: Axes, kept: Sequence[str], merged: Sequence[str]) -> Array:
    """The row numbers of a grid, with a row for each combination of `kept` and a column for each of `merged`."""
    shape = [len(values) for values in axes.values()]
    numbers = np.arange(prod(shape)).reshape(shape, order="F")
    numbers = numbers.transpose([list(axes).index(name) for name in (*kept, *merged)])
    return numbers.reshape(prod(len(axes[name]) for name in kept), -1, order="F")


def marginal(
    fit: Posterior,
    linear: LinearPredictor,
    specs: Names,
    by: Names,
    at: Mapping[str, Any] | None,
    weights: CellWeights,
    var: str | None = None,
) -> Margins:
    """Marginal means, or with `var` their slopes in that covariate."""
    fit.check_one_data_set("The grid of marginal means", "State the contrast in hypothesis(), or use each of fit.fits.")
    if not linear.columns:
        raise BermError("The model has no population-level terms, so it has no marginal means.")
    known = predictors(fit.spec.design, population_columns(fit.spec.design, linear))
    within = chosen_names(by, known)
    kept = [name for name in chosen_names(specs, known) if name not in within] + within
    axes = _reference_grid(known, settings("at", at, known))
    merged = [name for name in axes if name not in kept]
    grid = expand(axes)
    if var is not None:
        choose("covariate", var, [name for name, predictor in known.items() if not predictor.is_factor])
    cells = predictions(fit, linear, grid) if var is None else _slopes(fit, linear, grid, known[var])
    positions = arranged(axes, kept, merged)
    shares = _shares(weights, _counts(known, axes)[positions], {name: axes[name] for name in merged})
    rows = cells.combined(positions, shares)
    return Margins({name: axes[name] for name in kept}, tuple(within), rows, {name: axes[name] for name in merged})


def _reference_grid(known: Mapping[str, Predictor], at: Mapping[str, Any]) -> Axes:
    """All levels of a factor and the mean of a covariate. A covariate with two values keeps both, as in emmeans."""
    axes = {}
    for name, predictor in known.items():
        if name in at:
            axes[name] = predictor.at(at[name])
            if axes[name].duplicated().any():
                raise BermError(f"at repeats a value of '{name}'.")
        else:
            axes[name] = predictor.levels if _is_discrete(predictor) else predictor.typical
    return axes


def _is_discrete(predictor: Predictor) -> bool:
    return predictor.is_factor or predictor.cells.nunique() == 2


def _counts(known: Mapping[str, Predictor], axes: Axes) -> Array:
    """How many fitted rows lie in each cell of the grid, each as often as it counts. Covariates play no part."""
    codes, shape = [], []
    for name, values in axes.items():
        predictor, wanted = known[name], labels(values)
        counted = _is_discrete(predictor) and set(wanted) <= set(labels(predictor.levels))
        codes.append(
            pd.Index(wanted).get_indexer(labels(predictor.cells)) if counted else np.zeros(len(predictor.cells), int)
        )
        shape.append(len(values) if counted else 1)
    if not axes:
        return np.ones(1)
    counts = np.zeros(shape)
    inside = np.min(codes, axis=0) >= 0
    np.add.at(counts, tuple(np.array(codes)[:, inside]), next(iter(known.values())).frequencies[inside])
    return np.broadcast_to(counts, [len(values) for values in axes.values()]).ravel(order="F")


def _shares(weights: CellWeights, counts: Array, merged: Axes) -> Array:
    """The share of each cell in each mean, shaped like `counts`: (means, cells averaged over)."""
    totals = counts.sum(axis=0)
    if not isinstance(weights, str):
        shares = _given_shares(weights, len(totals), merged)
    elif weights == "equal" or len(totals) == 1:
        choose("weights", weights, ("equal", "proportional", "outer", "cells", "flat"))
        shares = np.ones(len(totals))
    elif weights == "outer":
        table = totals.reshape([len(values) for values in merged.values()], order="F")
        margins = [np.moveaxis(table, i, 0).reshape(size, -1).sum(axis=1) for i, size in enumerate(table.shape)]
        shares = reduce(np.multiply.outer, margins).ravel(order="F")
    else:
        options = {"proportional": totals, "cells": counts, "flat": np.sign(counts)}
        choose("weights", weights, ("equal", "outer", *options))
        shares = options[weights]
    shares = np.broadcast_to(shares, counts.shape)
    sums = shares.sum(axis=1, keepdims=True)
    return shares / np.where(sums > 0, sums, 1)


def _given_shares(weights: CellWeights, count: int, merged: Axes) -> Array:
    try:
        shares = np.asarray(weights, float)
    except (TypeError, ValueError):
        shares = np.empty(0)
    if shares.shape != (count,) or not (np.isfinite(shares).all() and (shares >= 0).all() and shares.any()):
        names = listed(name for name, values in merged.items() if len(values) > 1) or "nothing"
        raise BermError(
            f"weights must be a name, or {count} non-negative numbers: one for each combination of {names}."
        )
    return shares


def _slopes(fit: Posterior, linear: LinearPredictor, grid: pd.DataFrame, covariate: Predictor) -> Combinations:
    """Central differences of the design, which pass through any transform of the covariate."""
    seen, x = covariate.cells.to_numpy(float), grid[covariate.name].to_numpy(float)
    reach = np.full(len(x), np.ptp(seen) or 1.0)
    if seen.min() >= 0:  # logs and roots bend on the scale of x itself
        reach = np.where(x > 0, np.minimum(reach, x), reach)

    def difference(step: Array) -> Combinations:
        ends = pd.concat([grid, grid], ignore_index=True)
        ends[covariate.name] = np.concatenate([x + step, x - step])
        width = (x + step) - (x - step)
        return predictions(fit, linear, ends).combined(
            np.arange(len(ends)).reshape(2, -1).T, np.outer(1 / width, [1, -1])
        )

    slopes, coarser = difference(1e-4 * reach), difference(2e-4 * reach)
    # Across a jump, doubling the step halves the quotient.
    if (jumps := np.abs(slopes.raw - coarser.raw) > 0.1 * np.abs(slopes.raw) + 1e-9 * slopes.sizes).any():
        raise BermError(f"The model jumps at {covariate.name} = {x[jumps.any(axis=1)][0]:g}, so it has no slope there.")
    return slopes
