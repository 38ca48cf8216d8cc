"""Transitions of the No-U-Turn sampler (Hoffman and Gelman 2014), compiled once for all densities.

It samples multinomially along the trajectory and uses the generalised criterion, also across the seams of subtrees
(Betancourt 2017), as Stan does. It works in whitened coordinates, where the mass matrix is the identity.

The leapfrog's kicks are tan(step / 2) and its drift is sin(step). That is a rotation, so it is exact for a standard
normal density, as split HMC is (Shahbaba, Lan, Johnson and Neal 2014), and the step need not shrink with the dimension.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from berm.arrays import Array
from berm.tape.native import call, kept_on_disk

STATS = (
    "lp",
    "acceptance_rate",
    "step_size",
    "tree_depth",
    "n_steps",
    "diverging",
    "energy",
    "reached_max_treedepth",
    "blocked",
)
_DIVERGENT = 1000.0  # the error in energy, as in Stan
LONGEST_STEP = 1.2  # three of these pass the half turn at which a trajectory ends
_GAMMA, _T0, _KAPPA = 0.05, 10.0, 0.75  # of dual averaging, from Hoffman and Gelman

# Rows of the working array. An end of the trajectory has a position, a gradient and a momentum; a candidate has two.
_GRADIENT, _MOMENTUM = 1, 2
_ENDS, _CHOSEN, _CANDIDATE, _SEAM, _SUM, _DENSE, _STACK = 0, 6, 8, 10, 11, 12, 14
# Each finished subtree on the stack has its first momentum, its last, and their sum.
_LAST, _TOTAL = 1, 2

_inlined = njit(forceinline=True, error_model="numpy", fastmath={"reassoc", "contract"})


@_inlined
def _copy(work: Array, to: int, source: int, rows: int) -> None:
    for row in range(rows):
        for i in range(work.shape[1]):
            work[to + row, i] = work[source + row, i]


@_inlined
def _add(work: Array, to: int, source: int, factor: float) -> None:
    for i in range(work.shape[1]):
        work[to, i] += factor * work[source, i]


@_inlined
def _kinetic(work: Array, row: int) -> float:
    total = 0.0
    for i in range(work.shape[1]):
        total += work[row, i] * work[row, i]
    return 0.5 * total


@_inlined
def _goes_on(work: Array, first: int, seam: int, before: int, second: int, last: int, after: int) -> bool:
    """For two stretches in a row, each by its first and last momentum and their sum."""
    a = b = c = d = e = f = 0.0
    for i in range(work.shape[1]):
        whole, early, late = (
            work[before, i] + work[after, i],
            work[before, i] + work[second, i],
            work[seam, i] + work[after, i],
        )
        a, b = a + whole * work[first, i], b + whole * work[last, i]
        c, d = c + early * work[first, i], d + early * work[second, i]
        e, f = e + late * work[seam, i], f + late * work[last, i]
    return min(a, b, c, d, e, f) > 0


@_inlined
def _place(work: Array, row: int, metric: Any, x: Array) -> None:
    centre, scales, leading, root = metric
    for i in range(len(centre)):
        x[i] = centre[i] + scales[i] * work[row, i]
    for k in range(len(leading)):
        work[_DENSE, k] = work[row, leading[k]]
    for j in range(len(leading)):
        total = 0.0
        for k in range(len(leading)):
            total += root[j, k] * work[_DENSE, k]
        x[leading[j]] = centre[leading[j]] + total


@_inlined
def _evaluate(work: Array, row: int, metric: Any, routine: Any) -> float:
    _, scales, leading, root = metric
    function, argument, inputs, outputs = routine
    _place(work, row, metric, inputs)
    call(function, argument)
    for i in range(len(scales)):
        work[row + _GRADIENT, i] = scales[i] * outputs[1 + i]
    for k in range(len(leading)):
        work[_DENSE, k] = 0.0
    for j in range(len(leading)):
        pull = outputs[1 + leading[j]]
        for k in range(len(leading)):
            work[_DENSE, k] += pull * root[j, k]
    for k in range(len(leading)):
        work[row + _GRADIENT, leading[k]] = work[_DENSE, k]
    return outputs[0]


@njit(error_model="numpy")
def _transition(
    work: Array, metric: Any, routine: Any, step: float, most_depth: int, rng: Any, stats: Array, stop: Array
) -> None:
    """Moves the chosen point, whose log density is the first of `stats`."""
    end, other = _ENDS, _ENDS + 3
    _copy(work, end, _CHOSEN, 2)
    for i in range(work.shape[1]):
        work[end + _MOMENTUM, i] = rng.standard_normal()
    _copy(work, other, end, 3)
    _copy(work, _SUM, end + _MOMENTUM, 1)
    first_energy = stats[6] = _kinetic(work, _SUM) - stats[0]
    weight, accepted, steps, depth, goes_on, is_divergent = 1.0, 0.0, 0, 0, True, False
    stats[2], stats[8] = step, False
    while goes_on and depth < most_depth:
        if rng.random() < 0.5:
            end, other, step = other, end, -step
        momentum, top, own_weight, candidate = end + _MOMENTUM, _STACK, 0.0, (0.0, 0.0)
        kick, drift = math.tan(step / 2), math.sin(step)
        _copy(work, _SEAM, momentum, 1)
        for leaf in range(2**depth):
            _add(work, momentum, end + _GRADIENT, kick)
            _add(work, end, momentum, drift)
            log_density = _evaluate(work, end, metric, routine)
            _add(work, momentum, end + _GRADIENT, kick)
            energy, steps = _kinetic(work, momentum) - log_density, steps + 1
            if not -math.inf < energy - first_energy < _DIVERGENT or stop[0]:
                goes_on, is_divergent, stats[8] = False, True, not log_density > -math.inf
                break
            chance = math.exp(min(first_energy - energy, 600.0))
            accepted, own_weight = accepted + min(1.0, chance), own_weight + chance
            if rng.random() * own_weight <= chance:
                _copy(work, _CANDIDATE, end, 2)
                candidate = (log_density, energy)
            _copy(work, top, momentum, 1)
            _copy(work, top + _TOTAL, momentum, 1)
            carries = leaf
            while goes_on and carries % 2:
                below = top - 3
                goes_on = _goes_on(work, below, below + _LAST, below + _TOTAL, top, momentum, top + _TOTAL)
                _add(work, below + _TOTAL, top + _TOTAL, 1.0)
                top, carries = below, carries // 2
            if not goes_on:
                break
            _copy(work, top + _LAST, momentum, 1)
            top += 3
        if goes_on:
            if rng.random() * weight < own_weight:
                _copy(work, _CHOSEN, _CANDIDATE, 2)
                stats[0], stats[6] = candidate
            goes_on = _goes_on(work, other + _MOMENTUM, _SEAM, _SUM, _STACK, momentum, _STACK + _TOTAL)
            _add(work, _SUM, _STACK + _TOTAL, 1.0)
            weight, depth = weight + own_weight, depth + 1
    stats[1], stats[3], stats[4], stats[5], stats[7] = accepted / steps, depth, steps, is_divergent, goes_on


@kept_on_disk(njit, nogil=True)
def advance(
    white: Array,
    metric: Any,
    routine: Any,
    step: float,
    target: float,
    most_depth: int,
    thin: int,
    rng: Any,
    draws: Array,
    stats: Array,
    stop: Array,
    done: Array,
) -> float:
    """Fills `draws` and their `stats`, and moves `white`. It counts iterations in `done`, and gives up at `stop`.

    With a `target` acceptance rate above zero it adapts the step size by dual averaging, and returns the mean one.
    """
    work, now = np.zeros((_STACK + 3 * most_depth + 3, len(white))), np.zeros(len(STATS))
    for i in range(len(white)):
        work[_CHOSEN, i] = white[i]
    now[0] = _evaluate(work, _CHOSEN, metric, routine)
    first = mean = math.log(step)
    shortfall = 0.0
    for count in range(1, len(draws) * thin + 1):
        _transition(work, metric, routine, step, most_depth, rng, now, stop)
        if stop[0]:
            break
        if target > 0:
            shortfall += (target - now[1] - shortfall) / (count + _T0)
            shortfall = max(shortfall, (first - math.log(LONGEST_STEP)) * _GAMMA / math.sqrt(count))
            step = math.exp(first - math.sqrt(count) / _GAMMA * shortfall)
            mean += (math.log(step) - mean) * count**-_KAPPA
        if count % thin == 0:
            _place(work, _CHOSEN, metric, draws[count // thin - 1])
            for i in range(len(now)):
                stats[count // thin - 1, i] = now[i]
        done[0] += 1
    for i in range(len(white)):
        white[i] = work[_CHOSEN, i]
    return math.exp(mean)
