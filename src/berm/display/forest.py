"""The forest plot of a random-effects meta-analysis."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy.special import ndtri

from berm.arrays import Array
from berm.display import style
from berm.display.density import Interval, density, window
from berm.display.marks import filled_curve
from berm.display.numbers import format_rows
from berm.errors import UnsupportedError, listed
from berm.inference.estimates import central_interval, describe
from berm.model.posterior import Posterior, flat

# In inches
_PLOT_WIDTH = 3.6
_GAP = 0.18
_HEADER = 0.36
_FOOTER = 0.85
# As wide as a digit, and as a minus sign, in the plot's font
_DIGIT_SPACE = "\u2007"
_MINUS_SPACE = "\u2007\u2009"


def forest(fit: Posterior, prob: float, sort: bool, xlabel: str | None) -> Figure:
    _check_drawable(fit)
    design, probs = fit.spec.design, central_interval(prob)
    assert design.se is not None
    pooled = fit.coefficients["b_Intercept"].reshape(-1, 1)
    studies = pooled + flat(fit.draws.effects[0])[..., 0]
    order = np.argsort(studies.mean(axis=0), kind="stable") if sort else np.arange(studies.shape[1])
    data_rows = np.argsort(design.codes[0])[order]
    draws = np.column_stack([studies[:, order], pooled])
    posterior = _estimates(draws, probs)
    observed = design.y[data_rows, None] + design.se[data_rows, None] * np.r_[0, ndtri(probs)]
    tau = _estimates(fit.scalars[fit.spec.sds[0]].reshape(-1, 1), probs)

    count, level = len(order), f"{100 * prob:.10g}%"
    numbers = _interval_texts(np.vstack([observed, posterior, tau]))
    names = [style.shortened(design.groupings[0].levels[i]) for i in order]
    columns = [
        ["Study", *names, "Pooled effect", "Between-study sd, τ"],
        [f"Observed [{level} CI]", *numbers[:count], "", ""],
        [f"Posterior [{level} CrI]", *numbers[count:]],
    ]
    # A row's base line is at its position. The axis runs downwards, and the pooled rows stand apart.
    positions = np.r_[np.arange(count), count + 0.5, count + 1.4]
    row_height = float(np.interp(count, [20, 60], [0.36, 0.22]))
    figure, axes = _table(columns, positions, row_height)

    limits = _limits(posterior, observed)
    axes.set_xlim(limits)
    axes.axvspan(*posterior[-1, 1:], color=style.ACCENT_LIGHT, alpha=0.25, linewidth=0, zorder=0)
    axes.axvline(posterior[-1, 0], color=style.ACCENT, linewidth=0.7, linestyle="--", zorder=0.5)
    axes.axvline(0, color=style.GREY, linewidth=0.7, zorder=0.5)
    _ridges(axes, draws, positions[:-1], limits)
    keys = _intervals(axes, posterior, observed, positions[:-1], size=float(np.interp(count, [20, 60], [4.2, 3])))
    keys["Posterior density"] = Patch(facecolor=style.MODEL_LIGHT, edgecolor=style.MODEL)
    axes.set_xlabel(style.wrapped(str(design.formula.response if xlabel is None else xlabel), 6), **style.text())
    style.legend(figure, keys, loc="lower center")
    return figure


def _check_drawable(fit: Posterior) -> None:
    design = fit.spec.design
    groupings = design.groupings
    if design.se is None:
        found = "has no se()"
    elif len(design.predictors) > 1 or design.formula.nl:
        found = "has several formulas or responses"
    elif design.family.link != "identity":
        found = f"has the link {design.family.link}"
    elif design.predictors[0].side.offsets or set(design.formula.response_terms) - {"se", "weights"}:
        found = "has offset(), cens() or trunc()"
    elif design.formula.se_with_sigma:
        found = "has se(sigma = TRUE)"
    elif moderators := [name for name in design.columns if name != "Intercept"]:
        found = f"is a meta-regression on {listed(moderators)}"
    elif not design.columns:
        found = "has no intercept"
    elif not groupings:
        found = "is a common-effect model, with no group term"
    elif len(groupings) > 1:
        found = f"is multilevel, with the groups {listed(grouping.name for grouping in groupings)}"
    elif groupings[0].by_levels:
        found = f"has a between-study sd for each level of {groupings[0].terms[0].by}"
    elif groupings[0].coefs != ("Intercept",):
        found = f"has varying slopes ({listed(groupings[0].coefs)})"
    elif repeated := [groupings[0].levels[i] for i in np.flatnonzero(np.bincount(design.codes[0]) > 1)]:
        found = f"has several rows for {listed(repeated, 4)}; if these are separate studies, label them apart"
    elif fit.spec.prior_only:
        found = 'was fitted with sample_prior="only"'
    else:
        return
    raise UnsupportedError(f"forest() draws the model 'y | se(s) ~ 1 + (1 | study)', but this one {found}.")


def _estimates(draws: Array, probs: Interval) -> Array:
    """(mean, lower, upper) for each column."""
    return describe(draws, range(draws.shape[1]), probs=probs).drop(columns="Est.Error").to_numpy()


def _interval_texts(rows: Array) -> list[str]:
    """Rows of (estimate, lower, upper) as "0.57 [0.39, 0.77]", padded so that their decimal points line up."""
    typical_sd = float(np.median(rows[:, 2] - rows[:, 1])) / 4
    centres, *bounds = zip(*format_rows(rows, [typical_sd] * len(rows)), strict=True)
    cells = zip(centres, *map(_padded, bounds), strict=True)
    return [f"{centre} [{low}, {high}]".replace("-", "−") for centre, low, high in cells]


def _padded(numbers: tuple[str, ...]) -> list[str]:
    digits = max(len(number.lstrip("-")) for number in numbers)
    sign = _MINUS_SPACE if any(number.startswith("-") for number in numbers) else ""
    return [_DIGIT_SPACE * (digits - len(n.lstrip("-"))) + ("" if n.startswith("-") else sign) + n for n in numbers]


def _limits(posterior: Array, observed: Array) -> Interval:
    """Every estimate is in view. A very imprecise study's interval may run off the axis, as may a distant zero."""
    needed = np.r_[posterior.ravel(), observed[:, 0]]
    low, high = window((needed.min(), needed.max()), margin=0.3)
    wanted = np.r_[needed, np.clip(observed.ravel(), low, high), [0] * bool(low < 0 < high)]
    return window((wanted.min(), wanted.max()))


def _table(columns: list[list[str]], positions: Array, row_height: float) -> tuple[Figure, Axes]:
    """A figure with the first column left of the axes and the others right. Each column starts with its heading."""
    widths = [max(style.text_width(cell, "bold") for cell in (column[0], *column[-2:])) for column in columns]
    widths = [max(width, *map(style.text_width, column)) + _GAP for width, column in zip(widths, columns, strict=True)]
    top, bottom = -0.85, positions[-1] + 0.55
    width, height = sum(widths) + _PLOT_WIDTH + 2 * _GAP, (bottom - top) * row_height + _HEADER + _FOOTER
    figure = style.new_figure(width, height, automatic_layout=False)
    box = ((_GAP + widths[0]) / width, _FOOTER / height, _PLOT_WIDTH / width, 1 - (_HEADER + _FOOTER) / height)
    axes = style.styled(figure.add_axes(box))
    axes.set_ylim(bottom, top)
    style.hide_y(axes)
    axes.spines["bottom"].set_visible(False)  # the table's last rule takes its place
    axes.locator_params("x", nbins=7)

    across = axes.get_yaxis_transform()  # x in widths of the axes, y in rows
    anchors = np.r_[-widths[0], _PLOT_WIDTH + np.cumsum(widths[1:])] / _PLOT_WIDTH
    heights = [top - 0.14 / row_height, *positions]
    for x, column in zip(anchors, columns, strict=True):
        for row, (y, cell) in enumerate(zip(heights, column, strict=True)):
            look = style.text(weight="bold" if row in (0, len(column) - 2) else "normal")
            axes.text(x, y, cell, transform=across, ha="left" if x < 0 else "right", va="center_baseline", **look)
    rules = [top, positions[-3] + 0.6, bottom]
    axes.hlines(rules, anchors[0], anchors[-1], transform=across, color=style.GREY, linewidth=0.7, clip_on=False)
    return figure, axes


def _ridges(axes: Axes, draws: Array, positions: Array, limits: Interval) -> None:
    """Each density is scaled to its row, or a precise study would flatten the rest. The last is the pooled one."""
    for values, position in zip(draws.T, positions, strict=True):
        x, y = density(values, limits)
        low, high = np.quantile(values, [0.001, 0.999])
        shown = (x >= low) & (x <= high)
        colours = (style.ACCENT, style.ACCENT_LIGHT) if position == positions[-1] else (style.MODEL, style.MODEL_LIGHT)
        filled_curve(axes, x[shown], -0.58 * y[shown] / (y.max(initial=0) or 1), position, colours)


def _intervals(axes: Axes, posterior: Array, observed: Array, positions: Array, size: float) -> dict[str, Any]:
    """Draw the posterior intervals with the observed ones just below, and return their entries for the legend."""
    limits = axes.get_xlim()
    axes.hlines(positions, posterior[:, 1], posterior[:, 2], color=style.INK, linewidth=size / 3, zorder=3)
    axes.plot(posterior[:, 0], positions, "o", color=style.INK, markersize=size, zorder=4, gid="posterior")
    hollow: dict[str, Any] = {"marker": "s", "markersize": size, "markerfacecolor": "white", "markeredgewidth": 0.8}
    below = positions[:-1] + 0.22
    axes.hlines(below, observed[:, 1], observed[:, 2], color=style.GREY, linewidth=0.6, zorder=3)
    axes.plot(observed[:, 0], below, linestyle="", color=style.GREY, zorder=4, gid="observed", **hollow)
    for edge, cut, arrow in (
        (limits[0], observed[:, 1] < limits[0], "<"),
        (limits[1], observed[:, 2] > limits[1], ">"),
    ):
        axes.plot([edge] * cut.sum(), below[cut], arrow, color=style.GREY, markersize=0.7 * size, clip_on=False)
    return {
        "Observed effect": style.key(style.GREY, linewidth=0.6, **hollow),
        "Posterior mean and interval": style.key(style.INK, linewidth=1.4, marker="o", markersize=size),
    }
