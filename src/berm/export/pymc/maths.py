"""The functions of `families.maths` in PyTensor, in double precision."""

import math
from collections.abc import Callable
from types import SimpleNamespace

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Variable
from pytensor.tensor.elemwise import Elemwise

from berm.export.pymc.special import LogNdtr, LowerBeta, LowerGamma, UpperGamma
from berm.maths import NUMPY, Tensor

_SYMBOLIC = {
    "expit": pt.sigmoid,
    "log_ndtr": Elemwise(LogNdtr()),
    "gammainc": Elemwise(LowerGamma()),
    "gammaincc": Elemwise(UpperGamma()),
    "betainc": Elemwise(LowerBeta()),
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
