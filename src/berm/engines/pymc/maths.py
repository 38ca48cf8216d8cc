"""The functions of `families.maths` in PyTensor, in double precision."""

import math
from collections.abc import Callable
from types import SimpleNamespace

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Variable

from berm.families.maths import NUMPY, Tensor

_FAR = 30.0  # standard deviations, not far short of where erfc underflows


def _log_ndtr(x: Tensor) -> Tensor:
    """Each branch gets an argument at which it is finite, since the unused one's gradient is still multiplied by 0."""
    distance = pt.switch(x > 0, x, -x)
    near, far = pt.minimum(distance, _FAR), pt.maximum(distance, _FAR)
    tail, r = pt.erfc(near * math.sqrt(0.5)) / 2, 1 / far**2
    asymptotic = pt.log((1 + r * (-1 + r * (3 + r * (-15 + 105 * r)))) / far) - (far**2 + math.log(2 * math.pi)) / 2
    return pt.switch(x > 0, pt.log1p(-tail), pt.switch(x < -_FAR, asymptotic, pt.log(tail)))


_SYMBOLIC = {
    "expit": pt.sigmoid,
    "log_ndtr": _log_ndtr,
    "ndtr": lambda x: pt.erfc(-x * math.sqrt(0.5)) / 2,
}


def _function(name: str) -> Callable[..., Tensor]:
    """What depends on the data alone is worked out at once, and stays a NumPy array."""

    def apply(*arguments: Tensor) -> Tensor:
        if not any(isinstance(argument, Variable) for argument in arguments):
            return getattr(NUMPY, name)(*arguments)
        return (_SYMBOLIC.get(name) or getattr(pt, name))(*map(_as_tensor, arguments))

    return apply


def _as_tensor(value: Tensor) -> Tensor:
    if isinstance(value, Variable):
        return value
    array = np.asarray(value)
    return pt.constant(array if array.dtype == bool else array.astype(np.float64))


PYTENSOR = SimpleNamespace(**{name: _function(name) for name in vars(NUMPY)})
