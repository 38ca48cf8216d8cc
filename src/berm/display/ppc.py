"""Prior and posterior predictive checks."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from berm.arrays import Array
from berm.design.data import column
from berm.design.factors import as_factor
from berm.display import style
from berm.display.density import EVERYWHERE, bulk, density, window
from berm.display.marks import label_x
from berm.errors import BermError, choose
from berm.inference.predict import replications
from berm.model.posterior import Posterior

Stat = str | Callable[[Array], float]
_STATS: dict[str, Callable[..., Any]] = {
    "mean": np.mean,
    "median": np.median,
    "sd": partial(np.std, ddof=1),
    "var": partial(np.var, ddof=1),
    "min": np.min,
    "max": np.max,
}
_CURVES = 10  # brms's default
_MOST_PANELS = 12
_MOST_GROUPS = 400


def pp_check(
    fit: Posterior, type: str, stat: Stat | None, group: str | None, ndraws: int | None, seed: int | None
) -> Figure:
    choose("type", type, ("dens_overlay", "stat", "stat_grouped"))
    if (group is None) == (type == "stat_grouped"):
        raise BermError('type="stat_grouped" needs group=, a column of the data, and no other type takes it.')
    if type == "dens_overlay":
        if stat is not None:
            raise BermError('stat= belongs to type="stat" or type="stat_grouped".')
        return _overlay(fit, min(_CURVES, fit.ndraws) if ndraws is None else ndraws, seed)

    stat = "mean" if stat is None else stat
    if not callable(stat):
        choose("stat", stat, _STATS)
    groups = _rows_by_level(fit, group, least=2 if stat in ("sd", "var") else 1)
    observed = _by_group(stat, fit.spec.design.y[None], groups)[0]
    replicated = np.vstack([_by_group(stat, part, groups) for part in replications(fit, ndraws, seed)])
    name = stat if isinstance(stat, str) else getattr(stat, "__name__", "T").replace("<lambda>", "T")
    label = f"{name}({fit.spec.design.formula.response})"
    if _spans_magnitudes(fit, replicated) and (observed > 0).all():
        label, observed, replicated = f"log10 of {label}", _log10(observed), _log10(replicated)
    draw = _histograms if len(groups) <= _MOST_PANELS else _intervals
    return draw(fit, label, list(groups), observed, replicated)


def _rows_by_level(fit: Posterior, group: str | None, least: int) -> dict[str, Array]:
    if group is None:
        rows = {"": np.arange(len(fit.spec.design.y))}
    else:
        factor = as_factor(column(fit.spec.design.data, str(group))).remove_unused_categories()
        if len(factor.categories) > _MOST_GROUPS:
            raise BermError(f"'{group}' has {len(factor.categories)} levels, and a figure holds {_MOST_GROUPS}.")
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


def _spans_magnitudes(fit: Posterior, values: Array) -> bool:
    """Whether a positive response needs a log scale, as it does under wide priors."""
    if fit.spec.family.in_support(np.array(-1.0)) or (values < 0).any() or np.isnan(values).all():
        return False
    low, high = np.nanquantile(values, [0.05, 0.95], method="nearest")
    return bool(high / 1000 > low > 0 or high == np.inf)


def _log10(values: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.log10(values)


def _source(fit: Posterior) -> str:
    return "Prior predictive" if fit.spec.prior_only else "Posterior predictive"


def _overlay(fit: Posterior, ndraws: int, seed: int | None) -> Figure:
    y, label = fit.spec.design.y, str(fit.spec.design.formula.response)
    support = EVERYWHERE if fit.spec.family.in_support(np.array(-1.0)) else (0, np.inf)
    # The axis must be known before the curves are drawn, so a first pass keeps a sample of every data set.
    rows = fit.rng("axis").permutation(len(y))[:500]
    sample = np.vstack([part[:, rows] for part in replications(fit, ndraws, seed)]).ravel()
    scale: Callable[[Array], Array] = np.asarray
    if _spans_magnitudes(fit, sample):
        label, scale, support = f"log10 of {label}", _log10, EVERYWHERE
    y, sample = scale(y), scale(sample)
    limits = window((y.min(), y.max()), bulk(sample))  # an observed outlier is what the check is for

    figure, (axes,) = style.panels(1, 1, 5.2, 3.1)
    peaks, alpha = [], float(np.clip(4 / np.sqrt(ndraws), 0.1, 0.9))
    for part in replications(fit, ndraws, seed):
        for x, height in (density(response, limits, support) for response in scale(part)):
            axes.plot(x, height, color=style.MODEL_MID, linewidth=0.7, alpha=alpha)
            peaks.append(height.max(initial=0))
    x, height = density(y, limits, support)
    axes.plot(x, height, color=style.INK, linewidth=1.8)
    # One very narrow data set must not flatten all the others.
    top = max(height.max(initial=0), min(max(peaks), 1.5 * float(np.quantile(peaks, 0.9))))
    axes.set_ylim(0, 1.05 * top or 1)
    style.hide_y(axes)
    label_x(axes, label, 5.2, sample, limits)
    style.legend(
        figure, {"Observed": style.key(style.INK), f"{_source(fit)} ({ndraws} draws)": style.key(style.MODEL_MID)}
    )
    return figure


def _histograms(fit: Posterior, label: str, names: list[str], observed: Array, replicated: Array) -> Figure:
    width, height = {1: (4.8, 2.8), 2: (3.6, 2.5)}.get(len(names), (2.5, 2.0))
    figure, panels = style.panels(len(names), 3, width, height)
    for axes, name, value, values in zip(panels, names, observed, replicated.T, strict=True):
        _histogram(axes, value, values)
        label_x(axes, label, width, values, window(bulk(values), bulk(value[None])))
        axes.set_title(style.wrapped(name, width - 0.3), **style.text())
    bars = Patch(facecolor=style.MODEL_LIGHT, edgecolor=style.MODEL, linewidth=0.5)
    style.legend(figure, {"Observed": style.key(style.INK), _source(fit): bars})
    return figure


def _histogram(axes: Axes, observed: float, values: Array) -> None:
    bins = int(np.clip(np.sqrt(len(values)), 5, 36))
    counts, edges = np.histogram(values[np.isfinite(values)], bins, window(bulk(values), margin=0))
    axes.bar(edges[:-1], counts, np.diff(edges), align="edge", color=style.MODEL_LIGHT, ec=style.MODEL, lw=0.4)
    axes.axvline(observed, color=style.INK, linewidth=1.8)
    style.hide_y(axes)


def _intervals(fit: Posterior, label: str, names: list[str], observed: Array, replicated: Array) -> Figure:
    """One line a group, where histograms would be too many to take in."""
    names = [style.shortened(name) for name in names]
    figure = style.new_figure(4.6 + max(map(style.text_width, names)), 0.16 * len(names) + 1)
    axes, rows = style.styled(figure.add_subplot()), np.arange(len(names))
    low, first, third, high = np.quantile(replicated, [0.025, 0.25, 0.75, 0.975], axis=0, method="nearest")
    axes.hlines(rows, low, high, color=style.MODEL, linewidth=1)
    axes.hlines(rows, first, third, color=style.MODEL_MID, linewidth=5)
    (points,) = axes.plot(observed, rows, "o", color=style.INK, markersize=3.5)
    axes.set_yticks(rows, names, **style.text(size=style.FONT_SIZE - 1))
    axes.set_ylim(len(names) - 0.3, -0.7)
    axes.set_xlabel(style.wrapped(label, 4), **style.text())
    style.legend(figure, {"Observed": points, f"{_source(fit)}, 50% and 95%": style.key(style.MODEL_MID)})
    return figure
