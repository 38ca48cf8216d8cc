"""Pieces that several plots draw."""

from matplotlib.axes import Axes

from berm.arrays import Array
from berm.display import style
from berm.display.density import Interval, share_outside


def filled_curve(
    axes: Axes, x: Array, y: Array, base: float = 0, colours: tuple[str, str] = (style.MODEL, style.MODEL_LIGHT)
) -> None:
    axes.fill_between(x, base, base + y, color=colours[1], linewidth=0)
    axes.plot(x, base + y, color=colours[0], linewidth=0.9)


def label_x(axes: Axes, label: str, inches: float, values: Array, limits: Interval) -> None:
    """Set the x axis, and say how much of `values` it leaves out, if that is enough to matter."""
    axes.set_xlim(limits)
    share = share_outside(values, limits)
    note = f"\n({share:.0%} beyond the axis)" if share > 0.005 else ""
    formatter = axes.xaxis.get_major_formatter()
    formatter.format_ticks(list(axes.get_xticks()))
    pad = 14 if formatter.get_offset() else 4  # below a factor such as 1e-6, where the axis has one
    axes.set_xlabel(style.wrapped(label, inches - 0.3) + note, labelpad=pad, **style.text())
