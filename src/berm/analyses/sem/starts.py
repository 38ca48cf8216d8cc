"""Rough values from the data: each variable's unit, and a point for optimisers to start from."""

import numpy as np

from berm.analyses.sem.ram import Ram
from berm.analyses.sem.structure import INTERCEPT, LOADING, Row
from berm.arrays import Array

_RELIABILITY = 0.5  # of every indicator, at the start


def proxies(ram: Ram) -> Array:
    """(variables, observed): a weighted sum of observed variables on about the scale of each variable."""
    structure, covariance = ram.structure, ram.moments.covariance
    weights = dict(zip(structure.observed, np.eye(len(covariance)), strict=True))
    variances = {row.lhs: row.fixed for row in structure.rows if row.is_variance}

    def proxy(name: str, seen: tuple[str, ...]) -> Array:
        if name not in weights:
            loadings = [row for row in structure.rows if row.op == LOADING and row.lhs == name and row.rhs not in seen]
            first = min(loadings, key=lambda row: (not row.fixed, row.fixed == 0), default=None)
            own = np.ones(len(covariance)) / ram.moments.sd if first is None else proxy(first.rhs, (*seen, name))
            if first and first.fixed:
                weights[name] = own / first.fixed
            else:
                weights[name] = own * np.sqrt(abs(variances[name] or 1) / _RELIABILITY / (own @ covariance @ own))
        return weights[name]

    return np.array([proxy(name, (name,)) for name in structure.variables])


def rough_covariance(ram: Ram) -> Array:
    """Of all variables, the latent ones as their proxies."""
    weights = proxies(ram)
    return weights @ ram.moments.covariance @ weights.T


def row_units(ram: Ram) -> Array:
    """What a standardised value of 1 is for each row."""
    sds = np.sqrt(np.diag(rough_covariance(ram)))
    units = sds[ram.to] * sds[ram.source]
    units[ram.paths] = (sds[ram.to] / sds[ram.source])[ram.paths]
    units[ram.intercepts] = sds[ram.to[ram.intercepts]]
    return units


def by_parameter(ram: Ram, by_row: Array) -> Array:
    """The mean over each free parameter's rows."""
    return np.bincount(ram.slots, by_row[ram.free_rows]) / np.bincount(ram.slots)


def starting_values(ram: Ram) -> Array:
    covariance, structure = rough_covariance(ram), ram.structure

    def start(row: Row, to: int, source: int) -> float:
        if row.op == LOADING:
            correlation = covariance[to, source] / np.sqrt(covariance[to, to] * covariance[source, source])
            return float(np.copysign(np.sqrt(covariance[to, to] / covariance[source, source]), correlation))
        return _RELIABILITY * covariance[to, to] if row.is_variance else 0.0

    theta = by_parameter(ram, np.array(list(map(start, structure.rows, ram.to, ram.source))))
    if intercepts := [k for k, rows in enumerate(structure.free.values()) if rows[0].op == INTERCEPT]:
        # The means are linear in the intercepts, so least squares matches them.
        means = ram.implied(np.vstack([theta, theta + np.eye(len(theta))[intercepts]])).mean[:, : ram.moments.size]
        effects, gaps = (means[1:] - means[0]) / ram.moments.sd, (ram.moments.mean - means[0]) / ram.moments.sd
        lengths = np.linalg.norm(effects, axis=1) + 1e-300
        theta[intercepts] = np.linalg.lstsq(effects.T / lengths, gaps)[0] / lengths
    return theta
