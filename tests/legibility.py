"""Whether the texts of a figure can be read."""

from itertools import combinations


def labels(figure):
    """The texts that the plot set and the tick labels in view."""
    found = [text for legend in figure.legends for text in legend.get_texts()]
    for axes in figure.axes:
        low, high = axes.get_xlim()
        found += [*axes.texts, axes.title, axes.xaxis.label, axes.yaxis.label]
        found += [tick for tick in axes.get_xticklabels() if low <= tick.get_position()[0] <= high]
        low, high = sorted(axes.get_ylim())
        found += [tick for tick in axes.get_yticklabels() if low <= tick.get_position()[1] <= high]
    return [text for text in found if text.get_text()]


def assert_legible(figure):
    figure.draw_without_rendering()
    boxes = [(text.get_text(), text.get_window_extent()) for text in labels(figure)]
    for label, box in boxes:
        assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max), label
    for (first, one), (second, other) in combinations(boxes, 2):
        assert not one.overlaps(other), (first, second)
