"""The look of every plot. Everything is set on the figure itself, never in matplotlib's global state."""

import io
import math
import textwrap
from functools import cache
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator

# From Okabe and Ito's palette for colour-blind readers. Marks that must be told apart also differ in weight or shape.
MODEL = "#0072B2"
MODEL_MID = "#56B4E9"
MODEL_LIGHT = "#A9D0EA"
ACCENT = "#D55E00"
ACCENT_LIGHT = "#F3C9A5"
CHAINS = (MODEL, "#E69F00", "#009E73", "#CC79A7", MODEL_MID, ACCENT, "#F0E442", "#000000")
INK = "#1A1A1A"
GREY = "#6B6B6B"
SERIES = (MODEL, ACCENT, "#009E73", "#CC79A7", "#E69F00", MODEL_MID, INK)  # of tests, or of a factor's levels
OBSERVED_LIGHT = "#C4C4C4"
FONT_SIZE = 9
_FALLBACK_FONTS = ("Noto Sans CJK JP", "Noto Sans CJK SC", "Microsoft YaHei", "Arial Unicode MS", "Droid Sans Fallback")


class Plot(Figure):
    """A figure that pyplot does not track until it is shown, and that Jupyter shows without it."""

    def show(self, warn: bool = True, *, block: bool | None = None) -> None:
        """Open a window. As with `pyplot.show`, a script waits until it is closed, unless `block=False`."""
        from matplotlib import pyplot

        if not any(pyplot.figure(number) is self for number in pyplot.get_fignums()):
            # Before matplotlib 3.11, pyplot adopts a figure only as the product of its FigureClass.
            existing: Any = lambda **_: self  # noqa: E731
            pyplot.figure(FigureClass=existing)
        pyplot.show(block=block)

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=110)
        return image.getvalue()


def new_figure(width: float, height: float, automatic_layout: bool = True) -> Plot:
    layout: Any = ConstrainedLayoutEngine(w_pad=0.1, h_pad=0.07, wspace=0, hspace=0) if automatic_layout else "none"
    figure = Plot(figsize=(width, height), dpi=150, facecolor="white", layout=layout)
    FigureCanvasAgg(figure)
    return figure


def panels(count: int, columns: int, width: float, height: float) -> tuple[Plot, list[Axes]]:
    """`count` axes of `width` by `height` inches, in rows of at most `columns`."""
    rows = math.ceil(count / columns)
    columns = math.ceil(count / rows)
    figure = new_figure(columns * width, rows * height + 0.3)
    grid = figure.add_gridspec(rows, columns)
    return figure, [styled(figure.add_subplot(grid[i])) for i in range(count)]


def styled(axes: Axes) -> Axes:
    axes.set_facecolor("white")
    axes.grid(False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set(color=GREY, linewidth=0.7)
    axes.tick_params(color=GREY, labelcolor=INK, labelsize=FONT_SIZE - 1, length=3, width=0.7)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], min_n_ticks=3))
        axis.get_offset_text().set(size=FONT_SIZE - 1, color=INK)
    axes.ticklabel_format(scilimits=(-3, 4))  # longer tick labels would touch
    return axes


def whole_x(axes: Axes) -> None:
    """For an axis that counts."""
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))


def hide_y(axes: Axes) -> None:
    """For densities and counts, whose height has no meaning of its own."""
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)


def text(**overrides: Any) -> dict[str, Any]:
    """The keywords of any text. Labels come from the user's data, so nothing is read as mathematics."""
    return {"size": FONT_SIZE, "color": INK, "family": _fonts(), "parse_math": False, "usetex": False} | overrides


def wrapped(label: str, inches: float) -> str:
    """A label in lines that fit a width."""
    width = text_width(label)
    return label if width <= inches else textwrap.fill(label, max(4, int(0.9 * len(label) * inches / width)))


def shortened(label: str, most: int = 48) -> str:
    """A label on one line. The middle goes, since labels tend to differ at their ends."""
    label = " ".join(label.split())
    return label if len(label) <= most else f"{label[: most - 13]}…{label[-12:]}"


def text_width(label: str, weight: Any = "normal") -> float:
    """In inches."""
    font = FontProperties(family=_fonts(), size=FONT_SIZE, weight=weight)
    lines = label.splitlines() or [""]
    return max(text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] for line in lines) / 72


def key(colour: str, linewidth: float = 1.8, **look: Any) -> Line2D:
    """A line for a legend."""
    return Line2D([], [], color=colour, linewidth=linewidth, **look)


def legend(figure: Figure, entries: dict[str, Any], loc: str = "outside upper center") -> None:
    """One key for the whole figure, by default in a row above it."""
    options: dict[str, Any] = {"loc": loc, "ncols": min(len(entries), 4), "columnspacing": 1.5}
    figure.legend(list(entries.values()), list(entries), frameon=False, prop=legend_font(), labelcolor=INK, **options)


def legend_font() -> dict[str, Any]:
    return {"family": _fonts(), "size": FONT_SIZE - 1}


@cache
def _fonts() -> list[str]:
    installed = {font.name for font in fontManager.ttflist}
    return ["DejaVu Sans", *(name for name in _FALLBACK_FONTS if name in installed)]
