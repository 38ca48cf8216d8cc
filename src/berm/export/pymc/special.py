"""Special functions as single PyTensor operations with short gradients.

PyTensor's own gradients of the incomplete gamma and beta functions are loops that take minutes to compile. Here the
slopes in their shapes are central differences, good to about eight digits. NUTS stays exact with them, since it weighs
each point by the density alone.
"""

import math
from collections.abc import Callable

from pytensor import scalar
from pytensor.scalar import ScalarOp, exp, gammaln, log, log1p
from scipy import special

from berm.maths import Tensor

_STEP = 2.0**-17


class _Special(ScalarOp):
    nfunc_spec: tuple[str, int, int]  # by which PyTensor finds the function for NumPy, Numba and JAX

    def slopes(self, result: Tensor, *inputs: Tensor) -> list[Tensor]:
        raise NotImplementedError

    def impl(self, *inputs: float) -> float:
        return float(getattr(special, self.nfunc_spec[0].rpartition(".")[2])(*inputs))

    def pullback(self, inputs: Tensor, outputs: Tensor, gradients: Tensor) -> list[Tensor]:
        return [gradients[0] * slope for slope in self.slopes(outputs[0], *inputs)]

    # These two are what PyTensor 2 asks for.
    L_op = pullback

    def output_types(self, types: Tensor) -> list[Tensor]:
        return [scalar.float64]


def _difference(function: Callable[[Tensor], Tensor], shape: Tensor) -> Tensor:
    step = _STEP * shape
    return (function(shape + step) - function(shape - step)) / (2 * step)


class LogNdtr(_Special):
    nin, nfunc_spec = 1, ("scipy.special.log_ndtr", 1, 1)

    def slopes(self, result: Tensor, *inputs: Tensor) -> list[Tensor]:
        (x,) = inputs
        return [exp(-0.5 * x * x - math.log(2 * math.pi) / 2 - result)]


class LowerGamma(_Special):
    nin, nfunc_spec, sign = 2, ("scipy.special.gammainc", 2, 1), 1

    def slopes(self, result: Tensor, *inputs: Tensor) -> list[Tensor]:
        a, x = inputs
        return [_difference(lambda a: self(a, x), a), self.sign * exp((a - 1) * log(x) - x - gammaln(a))]


class UpperGamma(LowerGamma):
    nfunc_spec, sign = ("scipy.special.gammaincc", 2, 1), -1


class LowerBeta(_Special):
    nin, nfunc_spec = 3, ("scipy.special.betainc", 3, 1)

    def slopes(self, result: Tensor, *inputs: Tensor) -> list[Tensor]:
        a, b, x = inputs
        density = exp((a - 1) * log(x) + (b - 1) * log1p(-x) + gammaln(a + b) - gammaln(a) - gammaln(b))
        return [_difference(lambda a: self(a, b, x), a), _difference(lambda b: self(a, b, x), b), density]
