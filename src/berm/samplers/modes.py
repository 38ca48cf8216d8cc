"""Finding the modes of a density by Newton's method, with each finite-difference stencil as one batch."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from berm.arrays import Array
from berm.densities.base import LogDensity, PoorProposalError

_PROBES = np.concatenate([np.arange(0.5, 8, 0.5), np.arange(8, 15)])
_STEP_LENGTHS = 2.0 ** np.arange(3, -20, -1)
_GAIN = 0.05  # in log density: a point that can gain less is within a third of an sd of the mode
_VALLEY = 0.1  # a fall in log density that is more than rounding error
NEGLIGIBLE = 14.0  # log mass below the main mode's


class Mode(NamedTuple):
    x: Array
    covariance: Array
    log_mass: float


def rival_modes(target: LogDensity, rng: np.random.Generator) -> list[Mode]:
    """All modes if there is any sign of more than one, at the cost of a single batch if there is none."""
    return find_modes(target, rng) if target.starts.size and len(peaks_near(target, target.starts, rng)) > 1 else []


def find_modes(target: LogDensity, rng: np.random.Generator, from_peaks: bool = False) -> list[Mode]:
    """`from_peaks` climbs from the target's guesses before it looks around, which is quicker where they are crude."""
    modes: list[Mode] = []

    def climb_all(starts: Iterable[Array]) -> Array:
        for start in starts:
            if mode := climb(target, start, modes):
                modes.append(mode)
        return np.array([mode.x for mode in modes])

    climb_all(peaks_near(target, climb_all(target.starts) if from_peaks else target.starts, rng))
    best = max(modes, key=lambda mode: mode.log_mass)
    jitter = 1e-6 * np.sqrt(np.diag(best.covariance)) * rng.standard_normal((6, len(best.x)))
    up, down = target(best.x + np.vstack([jitter, -jitter])).reshape(2, -1)
    if np.median(np.abs(np.diff(up + down))) > 0.02:
        raise PoorProposalError("rounding error swamps the density, because the model's scales differ too much")
    return [mode for mode in modes if mode.log_mass > best.log_mass - NEGLIGIBLE]


def peaks_near(target: LogDensity, guesses: Array, rng: np.random.Generator) -> list[Array]:
    """The guesses, and for each the peaks along the rays on which one scale is inflated.

    Where a prior or a null conflicts with the data, any of several scales can absorb the conflict, each in a mode.
    """
    dims = target.dims
    offsets = np.eye(dims)[list(target.scale_axes), None, :] * _PROBES[:, None]
    starts = []
    for guess in guesses:
        heights = target(np.vstack([guess, *(guess + offsets)]))
        if np.isfinite(heights[0]):
            starts.append(guess)
        for probes, along in zip(guess + offsets, heights[1:].reshape(-1, len(_PROBES)), strict=True):
            # A narrow peak shows only by its flank, which may be lower than the guess.
            starts += list(
                probes[(along > np.append(heights[0], along[:-1])) & (along >= np.append(along[1:], -np.inf))]
            )
    if not starts:
        cloud = target.starts[0] + rng.standard_cauchy((2000, dims))
        heights = target(cloud)
        if not np.isfinite(heights.max()):
            raise PoorProposalError("no parameter values with a positive density were found")
        starts.append(cloud[heights.argmax()])
    return starts


def climb(target: LogDensity, x: Array, known: Sequence[Mode] = ()) -> Mode | None:
    """The mode above `x`, or None if it is a known one."""
    step, widest = np.full(len(x), 1e-3), np.broadcast_to(target.widest, len(x))
    for _ in range(100):
        if any((x - mode.x) @ np.linalg.solve(mode.covariance, x - mode.x) < 1 for mode in known):
            return None
        height, slope, hessian = target.expanded(x, step)
        widths = step / np.sqrt(np.maximum(np.abs(np.diag(hessian)), (step / widest) ** 2))
        values, vectors = np.linalg.eigh(hessian * np.outer(widths / step, widths / step))
        floor = np.sum((vectors * (widths / widest)[:, None]) ** 2, axis=0)
        root = widths[:, None] * vectors / np.sqrt(np.maximum(np.abs(values), floor))
        covariance = root @ root.T
        candidates, reached = _searched(target, x, covariance @ (slope / step))
        if reached.max() < height + _GAIN and values.max(initial=0) > 0:  # a saddle, as between two mirror images
            lines = [(candidates, reached), *(_searched(target, x, sign * root[:, -1]) for sign in (1, -1))]
            candidates, reached = max(lines, key=lambda line: line[1].max())
        if reached.max() > height:
            x = candidates[reached.argmax()]
        resolved = (step < widths).all()
        step = np.minimum(0.02 * widths, 30 * step)
        if resolved and reached.max() < height + _GAIN:
            break
    height = max(height, reached.max())
    root = _widened(target, x, height, root)
    return Mode(x, root @ root.T, float(height + np.linalg.slogdet(root)[1]))


def _searched(target: LogDensity, x: Array, direction: Array) -> tuple[Array, Array]:
    """Points along a direction, and their heights."""
    candidates = x + _STEP_LENGTHS[:, None] * direction / np.abs(2 * direction / target.widest).max(initial=1)
    return candidates, _before_valley(target(candidates))


def _before_valley(heights: Array) -> Array:
    """Heights from the longest step to the shortest, less those beyond a dip, which belong to another mode."""
    outward = heights[::-1]
    is_beyond = np.logical_or.accumulate(outward < np.maximum.accumulate(outward) - _VALLEY)
    return np.where(is_beyond, -np.inf, outward)[::-1]


def _widened(target: LogDensity, x: Array, height: float, root: Array) -> Array:
    """Stretch each axis until the density has really fallen along it. At a kink, curvature says nothing of width."""
    stretch, unsettled = np.ones(len(x)), np.arange(len(x))
    for _ in range(14):
        offsets = 4 * (root * stretch).T[unsettled]
        heights = target(x + np.vstack([offsets, -offsets])).reshape(2, -1).max(axis=0)
        unsettled = unsettled[(heights > height - 2) & (np.abs(offsets / target.widest) < 4).all(axis=1)]
        if not len(unsettled):
            break
        stretch[unsettled] *= 2
    return root * stretch
