"""What the plots of diagnostic accuracy share."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from berm.display.plots import style

_MARKERS = "os^Dv"


def look_of(position: int) -> tuple[str, str]:
    """The colour and the marker of a test."""
    return style.SERIES[position % len(style.SERIES)], _MARKERS[position % len(_MARKERS)]


def label_axes(axes: Axes, x: str, y: str) -> None:
    axes.set_xlabel(x, **style.text())
    axes.set_ylabel(y, **style.text())


def name_tests(figure: Figure, labels: Sequence[str], note: str) -> None:
    """A note and a key to the tests above the figure, which grows to hold them. An unnamed test needs no key."""
    if not (any(labels) or note):
        return
    names = [style.wrapped(label, figure.get_figwidth() - 1) for label in labels if label]
    keys = [style.key(colour, marker=marker, markersize=5) for colour, marker in map(look_of, range(len(names)))]
    columns = max(1, min(len(names), int(figure.get_figwidth() / (max(map(style.text_width, names), default=0) + 0.7))))
    legend = figure.legend(
        keys, names, loc="outside upper center", ncols=columns, frameon=False, prop=style.legend_font()
    )
    legend.set_title(style.wrapped(note, figure.get_figwidth() - 1))
    for text in (*legend.get_texts(), legend.get_title()):
        text.set(**style.text(size=style.FONT_SIZE - 1))
    figure.set_figheight(figure.get_figheight() + legend.get_window_extent().height / figure.dpi)
