"""Predictive checks of statistics of a data set."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from berm.arrays import Array
from berm.design.data import column
from berm.design.expressions import STATISTICS
from berm.design.factors import as_factor
from berm.display.plots import style
from berm.display.plots.density import bulk, window
from berm.display.plots.marks import MOST_ROWS, cloud, histogram, interval_rows, label_x, label_y, row_panels
from berm.display.plots.ppc_check import Check
from berm.display.plots.statistic import Stat
from berm.errors import BermError, choose
from berm.inference.predict import Prediction

_MOST_PANELS = 12
_MOST_BARS = 200


def one_stat(check: Check, stat: Any, group: str | None) -> Figure:
    names, ((label, observed, replicated),) = _statistics(check, ["mean" if stat is None else stat], group)
    draw = _histograms if len(names) <= _MOST_PANELS else _intervals
    return draw(check, label, names, observed, replicated)


def two_stats(check: Check, stats: Any) -> Figure:
    stats = ("mean", "sd") if stats is None else stats
    if not (isinstance(stats, list | tuple) and len(stats) == 2):
        raise BermError(f'type="stat_2d" needs two statistics, such as stat=["mean", "sd"], not {stats!r}.')
    _, ((x_label, x, xs), (y_label, y, ys)) = _statistics(check, stats, None)
    figure, (axes,) = style.panels(1, 1, 4.4, 3.6)
    cloud(axes, xs.ravel(), ys.ravel())
    (point,) = axes.plot(x, y, "D", color=style.INK, markersize=7, markeredgecolor="white", gid="observed")
    label_x(axes, x_label, 3.8, xs, window(bulk(xs), bulk(x)))
    label_y(axes, y_label, 3.0, ys, window(bulk(ys), bulk(y)))
    style.legend(figure, {check.observed: point, check.source: style.key(style.MODEL, 0, marker="o", markersize=3)})
    return figure


def bars(check: Check, group: str | None) -> Figure:
    """How often each category or whole number occurs. A continuous model's predictions count for the nearest one."""
    possible, names, optional = _places(check)
    groups = _rows_by_level(check.prediction, group, least=1)
    if len(groups) > _MOST_PANELS:
        raise BermError(f"'{group}' has {len(groups)} levels, and a figure holds {_MOST_PANELS} panels.")

    numbers = pd.Index(check.prediction.one_response("pp_check").values)

    def tally(response: Array) -> list[Array]:
        if len(numbers):  # categories stand side by side, whatever their numbers
            response = np.where(np.isnan(response), np.nan, numbers.get_indexer(pd.Index(response)) + 1)
        places = np.clip(np.rint(response) - possible[0], 0, len(possible) - 1)
        parts = (places[rows] for rows in groups.values())
        return [np.bincount(part[~np.isnan(part)].astype(int), minlength=len(possible)) for part in parts]

    counts = np.array([tally(response) for part in check.replications() for response in part])
    ends = np.quantile(counts, [0.05, 0.5, 0.95], axis=0)
    shown = ~optional | ends[2].any(axis=0)
    values, names = possible[shown], names[shown]
    width, height = (5.6, 3.1) if len(groups) == 1 else (3.8, 2.8)
    figure, panels = style.panels(len(groups), 3, width, height)
    most = max(2, int((width - 1) / (max(map(style.text_width, names)) + 0.15)))
    labelled = bool(check.prediction.one_response("pp_check").categories)
    ticks = np.arange(0, len(values), -(-len(values) // (int(5 * width) if labelled else most)))
    ticks[-1] = len(values) - 1  # the ends keep their signs
    rounded = "" if check.fit.spec.family.is_discrete else " (predictions rounded)"
    for axes, title, own, (low, median, high) in zip(
        panels, groups, tally(check.y), ends.swapaxes(0, 1)[..., shown], strict=True
    ):
        observed = axes.bar(values, own[shown], 0.85, color=style.OBSERVED_LIGHT)
        axes.vlines(values, low, high, color=style.MODEL, linewidth=1.5)
        (points,) = axes.plot(values, median, "o", color=style.MODEL, markersize=4, gid="median")
        look = style.text(size=style.FONT_SIZE - 1, rotation=90 * (len(ticks) > most))
        axes.set_xticks(values[ticks], names[ticks], **look)
        axes.set_xlabel(style.wrapped(check.response + rounded, width - 1), **style.text())
        axes.set_ylabel("Count", **style.text())
        axes.set_title(style.wrapped(title, width - 0.8), **style.text())
    style.legend(figure, {check.observed: observed, f"{check.source}, median and 90%": points})
    return figure


def _places(check: Check) -> tuple[Array, Array, Array]:
    """Each bar's value and label, and whether it is shown only if predictions fall there."""
    y, family = check.y, check.fit.spec.family
    categories = check.prediction.one_response("pp_check").categories
    if categories or family.response == "binary":
        labels = np.array([style.shortened(name, 20) for name in categories or "01"])
        return np.arange(len(labels)) + family.has_categories, labels, np.zeros(len(labels), bool)
    if (y != np.rint(y)).any():
        raise BermError(f'type="bars" needs whole numbers, and {check.response} has others. Try type="hist".')
    if (count := int(np.ptp(y)) + 1) > _MOST_BARS:
        raise BermError(f'{check.response} spans {count} values, and a figure holds {_MOST_BARS}. Try type="hist".')
    # Predictions beyond the observed range are a misfit to be seen, so each end has a place that collects them.
    values = y.min() - 1 + np.arange(count + 2)
    names = np.array([f"≤{values[0]:z.0f}", *(f"{value:z.0f}" for value in values[1:-1]), f"≥{values[-1]:z.0f}"])
    return values, names, np.r_[True, np.zeros(count, bool), True]


def _statistics(
    check: Check, stats: Sequence[Stat], group: str | None
) -> tuple[list[str], list[tuple[str, Array, Array]]]:
    """The groups' names, and each statistic's label, observed values (groups,) and simulated ones (draws, groups)."""
    for stat in stats:
        if not callable(stat):
            choose("stat", stat, STATISTICS)
    groups = _rows_by_level(check.prediction, group, least=2 if "sd" in stats or "var" in stats else 1)
    observed = [_by_group(stat, check.y[None], groups)[0] for stat in stats]
    replicated = np.hstack([[_by_group(stat, part, groups) for stat in stats] for part in check.replications()])
    names = [s if isinstance(s, str) else getattr(s, "__name__", "T").replace("<lambda>", "T") for s in stats]
    results = zip(names, observed, replicated, strict=True)
    return list(groups), [check.scaled(f"{name}({check.response})", *values) for name, *values in results]


def _rows_by_level(prediction: Prediction, group: str | None, least: int) -> dict[str, Array]:
    if group is None:
        rows = {"": np.arange(prediction.count)}
    else:
        factor = as_factor(column(prediction.data, str(group))).remove_unused_categories()
        if len(factor.categories) > MOST_ROWS:
            raise BermError(f"'{group}' has {len(factor.categories)} levels, and a figure holds {MOST_ROWS}.")
        rows = {f"{group} = {level}": np.flatnonzero(factor.codes == i) for i, level in enumerate(factor.categories)}
        if factor.isna().any():
            rows[f"{group} missing"] = np.flatnonzero(factor.isna())
    if small := [name for name, members in rows.items() if len(members) < least]:
        raise BermError(f"This statistic needs {least} rows, and there are fewer in {small[0] or 'the data'}.")
    return rows


def _by_group(stat: Stat, responses: Array, groups: dict[str, Array]) -> Array:
    """The statistic of each data set in each group, (data sets, groups)."""
    with np.errstate(over="ignore", invalid="ignore"):
        if isinstance(stat, str):
            return np.column_stack([STATISTICS[stat](responses[:, rows], axis=1) for rows in groups.values()])
        values = np.array([[stat(response[rows]) for rows in groups.values()] for response in responses])
    if values.ndim != 2 or values.dtype.kind not in "biuf":
        raise BermError("stat must turn an array of responses into one number.")
    return values.astype(float)


def _histograms(check: Check, label: str, names: list[str], observed: Array, replicated: Array) -> Figure:
    width, height = {1: (4.8, 2.8), 2: (3.6, 2.5)}.get(len(names), (2.5, 2.0))
    figure, panels = style.panels(len(names), 3, width, height)
    for axes, name, value, values in zip(panels, names, observed, replicated.T, strict=True):
        histogram(axes, values)
        axes.axvline(value, color=style.INK, linewidth=1.8)
        label_x(axes, label, width, values, window(bulk(values), bulk(value[None])))
        axes.set_title(style.wrapped(name, width - 0.3), **style.text())
    simulated = Patch(facecolor=style.MODEL_LIGHT, edgecolor=style.MODEL, linewidth=0.5)
    style.legend(figure, {check.observed: style.key(style.INK), check.source: simulated})
    return figure


def _intervals(check: Check, label: str, names: list[str], observed: Array, replicated: Array) -> Figure:
    """One line a group, where histograms would be too many to take in."""
    figure, (axes,) = row_panels(names)
    interval_rows(axes, np.quantile(replicated, [0.025, 0.25, 0.75, 0.975], axis=0, method="nearest"))
    (points,) = axes.plot(observed, np.arange(len(names)), "o", color=style.INK, markersize=3.5)
    axes.set_xlabel(style.wrapped(label, 4), **style.text())
    style.legend(figure, {check.observed: points, f"{check.source}, 50% and 95%": style.key(style.MODEL_MID)})
    return figure
