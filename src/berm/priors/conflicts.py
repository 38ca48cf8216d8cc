"""Where independent priors and a normal likelihood give more than one mode."""

from collections.abc import Sequence

import numpy as np

from berm.arrays import Array
from berm.priors.distributions import Distribution

_VALLEY = 3.0  # a chain crosses a shallower one every 20 steps or so
_FAINT = 25.0  # log density below the highest mode's; generous, since widths differ and the likelihood is rough
_MOST_MOVED = 16  # coefficients that are tried one by one
_EM_STEPS = 40


def has_valley(log_densities: Array) -> bool:
    """On a path between two peaks."""
    return bool(log_densities.min() < log_densities[[0, -1]].min() - _VALLEY)


def _student(prior: Distribution) -> tuple[float, float, float]:
    """The degrees of freedom, centre and precision of a t distribution like it. Light tails count as normal."""
    if prior.has_heavy_tails:
        return prior.parameters[0] if prior.name == "student_t" else 1.0, prior.parameters[-2], prior.width**-2
    if prior.name == "normal":
        return 1e9, prior.parameters[0], prior.width**-2
    return (1e9, prior.median, prior.spread**-2) if prior.is_proper else (1e9, 0.0, 0.0)


def separate_modes(priors: Sequence[Distribution], precision: Array, pull: Array, known: Array | None = None) -> Array:
    """Of the priors times `exp(b @ (pull - precision @ b / 2))`. Valleys part them from each other and from `known`.

    A heavy-tailed prior is a scale mixture of normals, so it either holds its coefficient or lets it go. EM (Dempster,
    Laird and Rubin 1980) starts from letting go of all, of none, and of one more, one fewer or one alone.
    """
    nu, centres, tightness = np.array([_student(prior) for prior in priors]).reshape(-1, 3).T
    units = 1 / np.sqrt(np.diag(precision) + tightness + 1e-300)
    matrix, pull, tightness = (
        precision * np.outer(units, units),
        (pull - precision @ centres) * units,
        tightness * units**2,
    )
    most_convex = np.where(nu < 1e9, (nu + 1) / (8 * nu), -1) * tightness
    if not (nu < 1e9).any() or np.linalg.eigvalsh(matrix - np.diag(most_convex))[0] > -1e-9:
        return np.empty((0, len(priors)))  # it is log-concave

    def weights(b: Array) -> Array:
        return (nu + 1) * tightness / (nu + tightness * b**2)

    def solved(weight: Array) -> Array:
        return np.linalg.solve(matrix + (weight[:, None] + 1e-10) * np.eye(len(pull)), pull[:, None])[..., 0]

    def height(b: Array) -> Array:
        return np.sum(b * (pull - b @ matrix / 2) - (nu + 1) / 2 * np.log1p(tightness * b**2 / nu), axis=-1)

    held, free = weights(np.zeros(len(pull))), np.where(nu < 1e9, 0, tightness)
    now = solved(free[None])[0] if known is None else (known - centres) / units
    strain = np.where(nu < 1e9, np.abs(pull) * np.sqrt(tightness), -1)
    alone = np.eye(len(pull), dtype=bool)[np.argsort(-strain)[: min(_MOST_MOVED, np.sum(nu < 1e9))]]
    moves = [np.where(alone, *pair) for pair in ((free, held), (free, weights(now)), (held, weights(now)))]
    modes = solved(np.vstack([free, held, *moves]))
    for _ in range(_EM_STEPS):
        modes = solved(weights(modes))
    heights, found = height(modes), [] if known is None else [now]
    for index in np.argsort(-heights):
        along = [height(np.linspace(other, modes[index], 41)) for other in found]
        if heights[index] > heights.max() - _FAINT and all(map(has_valley, along)):
            found.append(modes[index])
    return centres + units * np.reshape(found[known is not None :], (-1, len(priors)))
