"""The response's mean, draws and distribution function, given the family's parameters. All are (rows, batch)."""

from collections.abc import Sequence

import numpy as np
from scipy import integrate

from berm.arrays import Array
from berm.errors import BermError
from berm.families.base import Family, Parameters
from berm.families.maths import NUMPY
from berm.model.derived import Values, residual_factor
from berm.model.likelihood import RowData, log_mass, truncation
from berm.model.spec import ModelSpec


def is_truncated(spec: ModelSpec) -> bool:
    return bool({"lb", "ub"} & set(spec.design.formula.response_terms))


def draw_responses(
    spec: ModelSpec, parameters: Sequence[Parameters], values: Values, data: RowData, rng: np.random.Generator
) -> list[Array]:
    if spec.rescor_partials:
        noise = rng.standard_normal((len(parameters), *parameters[0].eta.shape))
        rows = zip(parameters, residual_factor(NUMPY, spec, values), strict=True)
        return [p.mu + p.sigma * sum(a * b for a, b in zip(row, noise, strict=False)) for p, row in rows]
    if is_truncated(spec):
        return [_draw_truncated(spec.family, p, *truncation(spec, data), rng) for p in parameters]
    return [np.asarray(spec.family.draw(rng, p), float) for p in parameters]


def _at(p: Parameters, where: Array) -> Parameters:
    return Parameters(NUMPY, p.link, **{key: np.broadcast_to(value, where.shape)[where] for key, value in p.items()})


def _draw_truncated(
    family: Family, p: Parameters, lower: Array | float, upper: Array | float, rng: np.random.Generator
) -> Array:
    """By rejection, and where that takes too long by bisecting the distribution function."""
    lower, upper = (np.broadcast_to(bound, p.eta.shape) for bound in (lower, upper))
    y = np.asarray(family.draw(rng, p), float)
    for _ in range(30):
        if not (outside := (y <= lower) | (y > upper)).any():
            return y
        y[outside] = family.draw(rng, _at(p, outside))
    outside = (y <= lower) | (y > upper)
    p, lower, upper, inside = _at(p, outside), lower[outside], upper[outside], y[outside]
    wanted = log_mass(NUMPY, family, lower, upper, inside, p) + np.log(rng.random(len(lower)))
    low, high = np.arcsinh(np.maximum(lower, -1e100)), np.arcsinh(np.minimum(upper, 1e100))
    for _ in range(64):
        middle = np.sinh((low + high) / 2)
        point = np.floor(middle) if family.is_discrete else middle
        reached = family.in_support(point) & (log_mass(NUMPY, family, lower, point, inside, p) >= wanted)
        reached |= ~family.in_support(point) & (point > inside)
        low, high = np.where(reached, low, (low + high) / 2), np.where(reached, (low + high) / 2, high)
    y[outside] = np.round(np.sinh(high)) if family.is_discrete else np.sinh(high)
    return y


def expected_value(spec: ModelSpec, p: Parameters, data: RowData) -> Array:
    """For categories their probabilities, on a last axis."""
    family = spec.family
    if not is_truncated(spec):
        return family.mean(p) if family.has_categories else np.broadcast_to(family.mean(p), p.eta.shape)
    keys, shape = list(p), p.eta.shape
    lower, upper = (np.broadcast_to(bound, shape) for bound in truncation(spec, data))
    least, most = (
        (0, 1 if not family.in_support(np.array(2.0)) else np.inf)
        if not family.in_support(np.array(-1.0))
        else (-np.inf, np.inf)
    )
    if family.is_discrete:
        return _truncated_count_mean(family, p, lower, upper)
    middle = np.clip(family.mean(p), np.maximum(lower, least), np.minimum(upper, most))
    typical = np.clip(middle, least + 1e-9, most - 1e-9)
    total = log_mass(NUMPY, family, lower, upper, typical, p)

    def side(start: Array, end: Array, sign: float, bound: Array) -> Array:
        """The area under the chance of lying beyond a point, on one side of the middle."""

        def beyond(x: Array, bound: Array, typical: Array, total: Array, *values: Array) -> Array:
            x, bound, typical = np.broadcast_arrays(x, bound, typical)
            given = Parameters(NUMPY, p.link, **dict(zip(keys, values, strict=True)))
            ends = (x, bound) if sign > 0 else (bound, x)
            return np.nan_to_num(np.exp(log_mass(NUMPY, family, *ends, typical, given) - total)) * family.in_support(x)

        arguments = (bound, typical, total, *(p[key] for key in keys))
        return sign * integrate.tanhsinh(beyond, start, end, args=arguments, rtol=1e-6, atol=1e-300).integral

    return middle + side(middle, np.minimum(upper, most), 1, upper) + side(np.maximum(lower, least), middle, -1, lower)


def _truncated_count_mean(family: Family, p: Parameters, lower: Array, upper: Array) -> Array:
    """Sums over the counts that are kept, or else over those that are cut off below."""
    bounded = np.isfinite(upper)
    last = np.where(bounded, upper, lower).max()
    if last > 100_000:
        raise BermError("The mean of a count that is truncated above 100,000 is not computed. Use posterior_predict.")
    total = np.where(bounded, 0, family.mean(p))
    for count in np.arange(1.0, max(last, 0) + 1):
        sign = np.where(bounded, (lower < count) & (count <= upper), -1.0 * (count <= lower))
        possible = np.minimum(count, p.get("trials", np.inf))
        total = total + sign * count * (possible == count) * np.exp(family.log_density(NUMPY, possible, p))
    return total / np.exp(log_mass(NUMPY, family, lower, upper, np.zeros(lower.shape), p))


def probability_below(spec: ModelSpec, y: Array, p: Parameters, data: RowData, rng: np.random.Generator) -> Array:
    """P(Y <= y), or an unbiased estimate. Each row counts a random share of ties, so that counts come out uniform."""
    family = spec.family
    if family.log_tail and not (family.is_discrete or family.has_atoms or is_truncated(spec)):
        return np.exp(family.log_tail(NUMPY, y, p, False))
    drawn = _draw_truncated(family, p, *truncation(spec, data), rng) if is_truncated(spec) else family.draw(rng, p)
    return (drawn < y) + (drawn == y) * rng.random((len(y), 1))
