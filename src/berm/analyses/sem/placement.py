"""Where a path diagram puts each variable. Lengths are in inches, and y points up."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import TypeAlias

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.sparse.csgraph import connected_components

from berm.analyses.sem.structure import LOADING, REGRESSION, Structure
from berm.arrays import Array
from berm.errors import BermError, as_numbers, listed, suggest

Layout: TypeAlias = Mapping[str, Sequence[float]] | Sequence[Sequence[str | None]] | None
Points: TypeAlias = dict[str, Array]
Path: TypeAlias = tuple[str, str]  # to, from

_ROW, _NEAR, _APART = 1.55, 0.16, 0.95  # between rows; between indicators; between shapes with a number between them
_MOST_INCHES = 60


def place(structure: Structure, halves: Points, layout: Layout) -> Points:
    """The centres of shapes with these half widths and half heights."""
    paths = [row.ends for row in structure.rows if row.op in (LOADING, REGRESSION) and row.fixed != 0]
    if layout is not None:
        return _scaled(_given(layout, structure.variables), halves, paths)
    if structure.latent:
        return _over_indicators(structure, halves, paths)
    return _left_to_right(structure.variables, halves, paths)


def _depths(names: Sequence[str], paths: list[Path]) -> dict[str, int]:
    """The longest chain of paths among `names` that leads to each. Those in a loop share a depth."""
    arrows = np.zeros((len(names), len(names)))
    for to, source in paths:
        if to in names and source in names:
            arrows[names.index(to), names.index(source)] = 1
    count, loops = connected_components(arrows, connection="strong")
    tos, sources = loops[np.argwhere(arrows * (loops[:, None] != loops))].T
    depths = np.zeros(count, int)
    for _ in range(count):
        np.maximum.at(depths, tos, depths[sources] + 1)
    return dict(zip(names, depths[loops].tolist(), strict=True))


def _left_to_right(names: Sequence[str], halves: Points, paths: list[Path]) -> Points:
    depths, width = _depths(names, paths), 2 * max(half[0] for half in halves.values()) + 1.2
    if not paths:
        angles = 2 * np.pi * np.arange(len(names)) / len(names)
        radius = width * max(0.6, len(names) / 6)
        return dict(zip(names, radius * np.column_stack([np.cos(angles), np.sin(angles)]), strict=True))
    points: Points = {}
    for depth in set(depths.values()):
        own = [name for name in names if depths[name] == depth]
        heights = (len(own) - 1) / 2 - np.arange(len(own))
        if any(depths[source] < depth < depths[to] for to, source in paths):  # leave the middle to the direct path
            heights += np.where(heights >= 0, 1, -1) * (1 if len(own) % 2 else 0.5)
        points |= {name: np.array([depth * width, 1.1 * height]) for name, height in zip(own, heights, strict=True)}
    return points


def _over_indicators(structure: Structure, halves: Points, paths: list[Path]) -> Points:
    """The indicators in a row, their factors above them, and all else above those."""
    depths = _depths(structure.variables, paths)
    loadings = [row for row in structure.rows if row.op == LOADING and row.rhs in structure.observed]
    measures = {f: own for f in structure.latent if (own := [row.rhs for row in loadings if row.lhs == f])}
    # A general factor goes below the indicators, where its arrows cross no others.
    general = [f for f, own in measures.items() if sum({*other} < {*own} for other in measures.values()) > 1]
    factors = sorted((f for f in measures if f not in general), key=depths.__getitem__)
    points, right = {}, 0.0
    for factor in (*factors, *general):
        own = [name for name in measures[factor] if name not in points]
        shared = max((sum(name in other for other in measures.values()) for name in own), default=1)
        for name in own:
            step = max(2 * halves[name][0] + _NEAR, 0.6 * shared)
            points[name], right = np.array([right + step / 2, 0]), right + step
        right += _NEAR * bool(own)

    def add_row(names: list[str], y: float) -> None:
        joined = [*paths, *(row.ends for row in loadings)]
        near = [{b for pair in joined for a, b in (pair, pair[::-1]) if a == name and b in points} for name in names]
        wanted = np.array([np.mean([points[b][0] for b in sorted(own)]) if own else right / 2 for own in near])
        order = np.argsort(wanted.round(6), kind="stable")
        widths = np.array([2 * halves[names[i]][0] + _APART for i in order])
        packed = np.cumsum(widths) - widths / 2
        for i, x in zip(order, packed + isotonic_regression(wanted[order] - packed).x, strict=True):
            points[names[i]] = np.array([x, y])

    for names, y in ((factors, _ROW), (general, -1.3 * _ROW)):
        if names:
            add_row(names, y)
    causes = {*points}
    for _ in structure.variables:
        causes |= {source for to, source in paths if to in causes}
    rest = [name for name in structure.variables if name not in points]
    levels = _depths([name for name in rest if name in causes], [path[::-1] for path in paths])
    levels |= _depths([name for name in rest if name not in causes], paths)
    for level in sorted(set(levels.values())):
        add_row([name for name in rest if levels[name] == level], (2 + level) * _ROW)
    return points


def _given(layout: Layout, names: Sequence[str]) -> Points:
    usage = "layout must map each variable to (x, y), or be rows of names with None for gaps."
    if isinstance(layout, Mapping):
        entries = list(layout.items())
    elif isinstance(layout, list | tuple) and all(isinstance(row, list | tuple) for row in layout):
        entries = [(name, (x, -y)) for y, row in enumerate(layout) for x, name in enumerate(row) if name]
    else:
        raise BermError(usage)
    points: Points = {}
    for name, point in entries:
        if name not in names:
            raise BermError(f"The layout has '{name}', which the model lacks. {suggest(str(name), names)}")
        if name in points:
            raise BermError(f"The layout has '{name}' twice.")
        points[name] = as_numbers(f"The place of '{name}'", point)
        if points[name].shape != (2,) or not np.isfinite(points[name]).all():
            raise BermError(f"'{name}' is at {point!r}, but {usage}")
    if lacking := [name for name in names if name not in points]:
        raise BermError(f"The layout lacks {listed(lacking)}.")
    return points


def _scaled(points: Points, halves: Points, paths: list[Path]) -> Points:
    """As small as leaves room between the shapes."""
    scale, extent = 0.0, np.ptp(list(points.values()), axis=0).max()
    for a, b in combinations(points, 2):
        room = halves[a] + halves[b] + (_APART if (a, b) in paths or (b, a) in paths else _NEAR)
        share = (np.abs(points[a] - points[b]) / room).max()
        if share * _MOST_INCHES <= extent:
            raise BermError(f"The layout has '{a}' and '{b}' too close together.")
        scale = max(scale, 1 / share)
    return {name: scale * point for name, point in points.items()}
