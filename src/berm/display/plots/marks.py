"""Pieces that several plots draw."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from berm.arrays import Array
from berm.display.plots import style
from berm.display.plots.density import Interval, bulk, share_outside, window

MOST_ROWS = 400


def filled_curve(
    axes: Axes, x: Array, y: Array, base: float = 0, colours: tuple[str, str] = (style.MODEL, style.MODEL_LIGHT)
) -> None:
    axes.fill_between(x, base, base + y, color=colours[1], linewidth=0)
    axes.plot(x, base + y, color=colours[0], linewidth=0.9)


def label_x(axes: Axes, label: str, inches: float, values: Array, limits: Interval) -> None:
    """Set the x axis, and say how much of `values` it leaves out, if that is enough to matter."""
    axes.set_xlim(limits)
    formatter = axes.xaxis.get_major_formatter()
    formatter.format_ticks(list(axes.get_xticks()))
    pad = 14 if formatter.get_offset() else 4  # below a factor such as 1e-6, where the axis has one
    axes.set_xlabel(style.wrapped(label, inches - 0.3) + _beyond(values, limits), labelpad=pad, **style.text())


def histogram(axes: Axes, values: Array, limits: Interval | None = None, colour: str = style.MODEL_LIGHT) -> None:
    bins = int(np.clip(np.sqrt(len(values)), 5, 36))
    counts, edges = np.histogram(values[np.isfinite(values)], bins, limits or window(bulk(values), margin=0))
    edge = style.MODEL if colour == style.MODEL_LIGHT else style.INK
    axes.bar(edges[:-1], counts, np.diff(edges), align="edge", color=colour, ec=edge, lw=0.4)
    style.hide_y(axes)


def label_y(axes: Axes, label: str, inches: float, values: Array, limits: Interval) -> None:
    axes.set_ylim(limits)
    axes.set_ylabel(style.wrapped(label, inches - 0.3) + _beyond(values, limits), **style.text())


def _beyond(values: Array, limits: Interval) -> str:
    share = share_outside(values, limits)
    return f"\n({share:.0%} beyond the axis)" if share > 0.005 else ""


def row_panels(
    names: Sequence[str], count: int = 1, width: float = 4.6, row_height: float = 0.16
) -> tuple[Figure, list[Axes]]:
    """Panels side by side with a row for each name, from the top. Beyond `MOST_ROWS` the rows go unnamed."""
    labels = [style.shortened(name) for name in names] if len(names) <= MOST_ROWS else []
    height = max(1.9, row_height * len(labels) + 1.1) if labels else 6
    figure = style.new_figure(count * width + max(map(style.text_width, labels), default=0), height)
    grid = figure.add_gridspec(1, count)
    panels = [style.styled(figure.add_subplot(grid[i])) for i in range(count)]
    for axes in panels:
        axes.set_yticks([])
        axes.set_ylim(len(names) - 0.3, -0.7)
    panels[0].set_yticks(range(len(labels)), labels, **style.text(size=style.FONT_SIZE - 1))
    return figure, panels


def interval_rows(axes: Axes, ends: Array) -> None:
    """A thick interval within a thin one in each row, from their four ends in order, (4, rows)."""
    rows = np.arange(ends.shape[1])
    axes.hlines(rows, ends[0], ends[3], color=style.MODEL, linewidth=1)
    axes.hlines(rows, ends[1], ends[2], color=style.MODEL_MID, linewidth=5)


def cloud(axes: Axes, x: Array, y: Array) -> None:
    """Points that get fainter and smaller as they get more."""
    size, alpha = np.clip(40 / len(x) ** 0.4, 1.5, 4), np.clip(12 / np.sqrt(len(x)), 0.08, 0.9)
    axes.plot(x, y, "o", color=style.MODEL, markersize=size, markeredgewidth=0, alpha=alpha, rasterized=len(x) > 2000)


def heights_at_null(axes: Axes, prior: float, posterior: float) -> None:
    """The two densities at zero, whose ratio is the Bayes factor."""
    for height, face, edge in ((prior, "white", style.ACCENT), (posterior, style.MODEL, "white")):
        axes.plot(0, height, "o", markersize=6, color=face, markeredgecolor=edge, clip_on=False, zorder=4)


def prior_curve(axes: Axes, x: Array, y: Array) -> None:
    axes.plot(x, y, color=style.ACCENT, linewidth=1.2, linestyle="--")


def prior_and_posterior_key(figure: Figure) -> None:
    style.legend(figure, {"Posterior": style.key(style.MODEL), "Prior": style.key(style.ACCENT, 1.2, linestyle="--")})
