"""Points and intervals of draws in a long table, with the names of ggdist."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from berm.arrays import Array
from berm.errors import BermError, listed
from berm.inference.draws import DRAW_NUMBERS
from berm.inference.estimates import Probs, central_interval
from berm.inference.marginal.predictors import Names, chosen_names


def shortest_interval(draws: Array, prob: float) -> Array:
    """The ends, (2, rows), of the shortest interval that holds `prob` of each row of `draws`; NaN if it has any."""
    from arviz_stats.base import array_stats

    central_interval(prob)
    ends, known = np.full((len(draws), 2), np.nan), ~np.isnan(draws).any(axis=1)
    if known.any():
        ends[known] = array_stats.hdi(draws[known], prob, axis=-1, method="nearest")
    return ends.T


def mean_qi(draws: pd.DataFrame, *columns: str, by: Names = None, width: Probs = 0.95) -> pd.DataFrame:
    """The mean and the central interval of `columns`, by default of all numeric ones.

    There is a row for each `width` and each combination of `by`, by default of the columns that are not numeric.
    """
    return _summarise(draws, columns, by, width, "mean", "qi")


def median_qi(draws: pd.DataFrame, *columns: str, by: Names = None, width: Probs = 0.95) -> pd.DataFrame:
    """The median and the central interval, laid out as by `mean_qi`."""
    return _summarise(draws, columns, by, width, "median", "qi")


def mean_hdi(draws: pd.DataFrame, *columns: str, by: Names = None, width: Probs = 0.95) -> pd.DataFrame:
    """The mean and the shortest interval, laid out as by `mean_qi`."""
    return _summarise(draws, columns, by, width, "mean", "hdi")


def median_hdi(draws: pd.DataFrame, *columns: str, by: Names = None, width: Probs = 0.95) -> pd.DataFrame:
    """The median and the shortest interval, laid out as by `mean_qi`."""
    return _summarise(draws, columns, by, width, "median", "hdi")


def _summarise(
    draws: pd.DataFrame, columns: Sequence[str], by: Names, width: Probs, point: str, interval: str
) -> pd.DataFrame:
    if not isinstance(draws, pd.DataFrame) or draws.empty or not draws.columns.is_unique:
        raise BermError("Expected a table of draws with distinct column names, such as that of spread_draws().")
    draws = draws.rename(columns=str)
    numeric = [name for name in draws if pd.api.types.is_numeric_dtype(draws[name])]
    keys = [name for name in draws if name not in numeric] if by is None else chosen_names(by, draws, "column")
    names = chosen_names(columns, numeric, "numeric column") or [n for n in numeric if n not in (*keys, *DRAW_NUMBERS)]
    if not (names and (widths := np.ravel(width).tolist())):
        raise BermError("There is nothing to summarise: give a numeric column and a width.")
    groups = draws.groupby(keys, observed=True, dropna=False).ngroup().to_numpy() if keys else np.zeros(len(draws), int)
    order, sizes = np.argsort(groups, kind="stable"), np.bincount(groups)
    starts = np.cumsum(sizes) - sizes
    # Groups of one size are summarised together.
    blocks = [(sizes == size, order[starts[sizes == size, None] + np.arange(size)]) for size in np.unique(sizes)]
    if by is None and ".draw" in draws:
        numbers = draws[".draw"].to_numpy()
        if any((np.diff(np.sort(numbers[rows])) == 0).any() for _, rows in blocks):
            raise BermError(
                f"A draw occurs twice within {listed(keys) or 'the table'}, so different quantities would be pooled. "
                "Name the columns that tell them apart in by=."
            )
    tables = []
    for prob in widths:
        probs, table = central_interval(prob), {key: draws[key].iloc[order[starts]].array for key in keys}
        for name in names:
            values, results = draws[name].to_numpy(float, na_value=np.nan), np.empty((3, len(sizes)))
            for members, rows in blocks:
                block = values[rows]
                results[0, members] = np.mean(block, axis=1) if point == "mean" else np.median(block, axis=1)
                results[1:, members] = (
                    np.quantile(block, probs, axis=1) if interval == "qi" else shortest_interval(block, prob)
                )
            prefix = name if len(names) > 1 else ""
            table |= dict(zip((name, f"{prefix}.lower", f"{prefix}.upper"), results, strict=True))
        tables.append(pd.DataFrame(table | {".width": prob, ".point": point, ".interval": interval}))
    return pd.concat(tables, ignore_index=True)
