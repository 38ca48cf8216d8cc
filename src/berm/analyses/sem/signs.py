"""The signs of factors: a model may fit as well, or nearly, with a factor turned into its mirror image."""

import numpy as np

from berm.analyses.sem.ram import Ram
from berm.analyses.sem.starts import rough_covariance
from berm.analyses.sem.structure import INTERCEPT, LOADING, Row
from berm.arrays import Array

_FIRM = 8.0  # a marker's standardised loading times the root of n, past which its sign is not in doubt


def factor_signs(ram: Ram) -> dict[str, float]:
    """For each factor that could be mirrored without changing the likelihood, one loading and the sign that it keeps.

    It is the first loading, kept positive. If that indicator is weak, its sign would hardly separate the mirror images,
    so the strongest is kept on the side that makes the first more likely positive.
    """
    structure, covariance = ram.structure, rough_covariance(ram)
    correlation = covariance / np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
    signs = {}
    for factors in mirrored_together(ram):
        own = [i for i in ram.free_rows if structure.rows[i].op == LOADING and structure.rows[i].lhs == factors[0]]
        if own:
            among = correlation[np.ix_(ram.to[own], ram.to[own])]
            pattern = np.linalg.eigh(among)[1][:, -1]
            strength = np.abs(among - np.eye(len(own))) @ np.abs(pattern)
            anchor = 0 if strength[0] >= 0.7 * strength.max() else int(strength.argmax())
            row = structure.rows[own[anchor]]
            signs[row.same_as or row.label or row.name] = -1.0 if pattern[0] * pattern[anchor] < 0 else 1.0
    return signs


def mirrored_together(ram: Ram) -> list[list[str]]:
    """Sets of factors, joined by shared labels or fixed values, whose common sign nothing in the model sets."""
    structure = ram.structure
    groups = [{name} for name in structure.latent]
    ties = [[row] for row in structure.rows if row.fixed] + [
        rows for rows in structure.free.values() if len(rows) > 1 and rows[0].op == LOADING
    ]
    for rows in ties:
        touched = {name for row in rows for name in (row.ends if row.fixed else [row.lhs])}
        joined = set().union(*(group for group in groups if group & touched))
        groups = [group for group in groups if not group & touched] + [joined] * bool(joined)

    return [
        sorted(group, key=structure.latent.index)
        for group in groups
        if not any(row.fixed and _flips(row, group) for row in structure.rows)
        and all(len({_flips(row, group) for row in rows}) == 1 for rows in structure.free.values())
    ]


def _flips(row: Row, factors: set[str]) -> bool:
    return row.lhs in factors if row.op == INTERCEPT else (row.lhs in factors) != (row.rhs in factors)


def weak_mirrors(ram: Ram, theta: Array) -> dict[str, Array]:
    """For each factor whose sign rests on one weak marker, the signs by which mirroring it multiplies `theta`."""
    structure, variances = ram.structure, np.diag(ram.implied(theta).covariance[0])
    mirrors = {}
    for factor in structure.latent:
        markers = [i for i, row in enumerate(structure.rows) if row.fixed and row.op == LOADING and row.lhs == factor]
        squares = ram.fixed[markers] ** 2 * variances[ram.source[markers]] / variances[ram.to[markers]]
        if len(markers) == 1 and squares[0] * ram.moments.count < _FIRM**2:
            mirrors[factor] = np.array([-1.0 if _flips(rows[0], {factor}) else 1.0 for rows in structure.free.values()])
    return mirrors
