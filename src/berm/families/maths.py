"""The functions that densities are written in. A back end supplies the same names, so each formula exists once."""

from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import special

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
        for name in ["betainc", "expit", "gammainc", "gammaincc", "gammaln", "log_ndtr", "ndtr", "owens_t"]
    },
    softplus=lambda x: np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))),  # several times faster than np.logaddexp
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


def pick(number: Tensor, options: list[Tensor]) -> Tensor:
    """`options[number - 1]`, element by element. All options must be finite."""
    return sum((number == k) * option for k, option in enumerate(options, 1))
