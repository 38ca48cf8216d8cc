"""Predictive checks of statistics of a data set."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from berm.arrays import Array
from berm.design.data import column
from berm.design.factors import as_factor
from berm.display import style
from berm.display.density import bulk, window
from berm.display.marks import MOST_ROWS, cloud, histogram, interval_rows, label_x, label_y, row_panels
from berm.display.plots import Stat
from berm.display.ppc_check import Check
from berm.errors import BermError, choose
from berm.inference.predict import Prediction

_STATS: dict[str, Callable[..., Any]] = {
    "mean": np.mean,
    "median": np.median,
    "sd": partial(np.std, ddof=1),
    "var": partial(np.var, ddof=1),
    "min": np.min,
    "max": np.max,
}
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
    style.legend(figure, {"Observed": point, check.source: style.key(style.MODEL, 0, marker="o", markersize=3)})
    return figure


def bars(check: Check) -> Figure:
    """How often each whole number occurs. A continuous model's predictions count for the nearest one."""
    y = check.prediction.y
    if (y != np.rint(y)).any():
        raise BermError(f'type="bars" needs whole numbers, and {check.response} has others. Try type="hist".')
    if (count := int(np.ptp(y)) + 1) > _MOST_BARS:
        raise BermError(f'{check.response} spans {count} values, and a figure holds {_MOST_BARS}. Try type="hist".')
    # Predictions beyond the observed range are a misfit to be seen, so each end has a place that collects them.
    values = y.min() - 1 + np.arange(count + 2)

    def tally(response: Array) -> Array:
        places = np.clip(np.rint(response[~np.isnan(response)]) - values[0], 0, count + 1)
        return np.bincount(places.astype(int), minlength=count + 2)

    counts = np.array([tally(response) for part in check.replications() for response in part])
    low, median, high = np.quantile(counts, [0.05, 0.5, 0.95], axis=0)
    shown = np.r_[high[0] > 0, np.ones(count, bool), high[-1] > 0]
    figure, (axes,) = style.panels(1, 1, 5.6, 3.1)
    observed = axes.bar(values[shown], tally(y)[shown], 0.85, color=style.OBSERVED_LIGHT)
    axes.vlines(values[shown], low[shown], high[shown], color=style.MODEL, linewidth=1.5)
    (points,) = axes.plot(values[shown], median[shown], "o", color=style.MODEL, markersize=4, gid="median")
    names = np.array([f"≤{values[0]:z.0f}", *(f"{value:z.0f}" for value in values[1:-1]), f"≥{values[-1]:z.0f}"])
    most = max(2, int(4.6 / (max(map(style.text_width, names)) + 0.15)))
    step = -(-shown.sum() // most)
    ticks = np.flatnonzero(shown)[::step]
    ticks[-1] = np.flatnonzero(shown)[-1]  # the ends keep their signs
    axes.set_xticks(values[ticks], names[ticks], **style.text(size=style.FONT_SIZE - 1))
    rounded = "" if check.fit.spec.family.is_discrete else " (predictions rounded)"
    axes.set_xlabel(style.wrapped(check.response + rounded, 4.6), **style.text())
    axes.set_ylabel("Count", **style.text())
    style.legend(figure, {"Observed": observed, f"{check.source}, median and 90%": points})
    return figure


def _statistics(
    check: Check, stats: Sequence[Stat], group: str | None
) -> tuple[list[str], list[tuple[str, Array, Array]]]:
    """The groups' names, and each statistic's label, observed values (groups,) and simulated ones (draws, groups)."""
    for stat in stats:
        if not callable(stat):
            choose("stat", stat, _STATS)
    groups = _rows_by_level(check.prediction, group, least=2 if "sd" in stats or "var" in stats else 1)
    observed = [_by_group(stat, check.prediction.y[None], groups)[0] for stat in stats]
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
            return np.column_stack([_STATS[stat](responses[:, rows], axis=1) for rows in groups.values()])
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
    style.legend(figure, {"Observed": style.key(style.INK), check.source: simulated})
    return figure


def _intervals(check: Check, label: str, names: list[str], observed: Array, replicated: Array) -> Figure:
    """One line a group, where histograms would be too many to take in."""
    figure, (axes,) = row_panels(names)
    interval_rows(axes, np.quantile(replicated, [0.025, 0.25, 0.75, 0.975], axis=0, method="nearest"))
    (points,) = axes.plot(observed, np.arange(len(names)), "o", color=style.INK, markersize=3.5)
    axes.set_xlabel(style.wrapped(label, 4), **style.text())
    style.legend(figure, {"Observed": points, f"{check.source}, 50% and 95%": style.key(style.MODEL_MID)})
    return figure
