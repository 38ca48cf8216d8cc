"""The functions that densities are written in. A back end supplies the same names, so each formula exists once."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import special

from berm.families import special as quick

Maths = Any  # a namespace like NUMPY
Tensor = Any  # an array of whichever library that namespace is from

NUMPY = SimpleNamespace(
    **{
        name: getattr(np, name)
        for name in [
            "abs",
            "arctan",
            "cos",
            "exp",
            "expm1",
            "log",
            "log1p",
            "maximum",
            "minimum",
            "sin",
            "sqrt",
            "tanh",
            "where",
        ]
    },
    **{
        name: getattr(special, name)
        for name in ["betainc", "expit", "gammainc", "gammaincc", "gammaln", "ndtr", "owens_t"]
    },
    log_ndtr=quick.log_ndtr,
    softplus=quick.softplus,
)


def log_add(m: Maths, a: Tensor, b: Tensor) -> Tensor:
    return b + m.softplus(a - b)


def log_subtract(m: Maths, a: Tensor, b: Tensor) -> Tensor:
    """log(exp(a) - exp(b)) for a > b."""
    return a + m.log(-m.expm1(b - a))


def log_beta(m: Maths, a: Tensor, b: Tensor) -> Tensor:
    return m.gammaln(a) + m.gammaln(b) - m.gammaln(a + b)


def log_choose(m: Maths, n: Tensor, k: Tensor) -> Tensor:
    return m.gammaln(n + 1) - m.gammaln(k + 1) - m.gammaln(n - k + 1)


def _by_row_and_draw(data: Tensor, *values: Tensor) -> bool:
    """Whether all are NumPy's, the data a column and the values at most a row."""
    is_column = isinstance(data, np.ndarray) and data.ndim > 1 and data.size == len(data)
    return is_column and all(isinstance(value, np.ndarray | float) and np.ndim(value) < 2 for value in values)


def once_per_count(function: Callable[[Tensor], Tensor], counts: Tensor, value: Tensor) -> Tensor:
    """A costly function of the counts and of one parameter, worked out for each distinct count if that is possible."""
    if not _by_row_and_draw(counts, value):
        return function(counts)
    distinct, positions = np.unique(counts.ravel(), return_inverse=True)
    return function(distinct[:, None])[positions.reshape(counts.shape[:-1])]


def pick(number: Tensor, options: list[Tensor]) -> Tensor:
    """`options[number - 1]`, element by element. All options must be finite."""
    if _by_row_and_draw(number, *options):
        table = np.array(np.broadcast_arrays(*options)).reshape(len(options), -1)
        return table[number[..., 0].astype(int) - 1]
    return sum((number == k) * option for k, option in enumerate(options, 1))
