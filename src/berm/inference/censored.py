"""What a model says of a censored row, whose response is known only to lie in an interval. All are (rows, batch)."""

import numpy as np

from berm.arrays import Array
from berm.design.responses import INTERVAL, LEFT, OBSERVED, RIGHT
from berm.families.base import Parameters
from berm.maths import NUMPY
from berm.model.likelihood import RowData, log_mass, truncation
from berm.model.responses import draw_truncated
from berm.model.spec import ModelSpec


def _interval(spec: ModelSpec, y: Array, data: RowData) -> tuple[Array, Array]:
    """The response is above the first and at most the second. An observed row gets all that is possible."""
    kind, (lower, upper) = data.observed("cens"), truncation(spec, data)
    y2 = data.observed("y2") if "y2" in spec.design.formula.response_terms else y
    end = np.select([kind == LEFT, kind == INTERVAL], [y, y2], np.inf)
    return np.where((kind == RIGHT) | (kind == INTERVAL), y, lower), np.minimum(end, upper)


def impute(spec: ModelSpec, y: Array, p: Parameters, data: RowData, rng: np.random.Generator) -> Array:
    """The response, with each censored one drawn from within its interval."""
    return np.where(
        data.observed("cens") == OBSERVED, y, draw_truncated(spec.family, p, *_interval(spec, y, data), rng)
    )


def probability_within(spec: ModelSpec, y: Array, p: Parameters, data: RowData, rng: np.random.Generator) -> Array:
    """The distribution function at a random point of the interval's probability, which is uniform if the model fits."""
    lower, upper = (bound + 0 * y for bound in truncation(spec, data))
    start, end = _interval(spec, y, data)
    total = log_mass(NUMPY, spec.family, lower, upper, y, p)
    within, up_to_end = (np.exp(log_mass(NUMPY, spec.family, first, end, y, p) - total) for first in (start, lower))
    return up_to_end - within * rng.random((len(y), 1))
