"""A differentiable density, changed by a formula."""

from collections.abc import Callable

import numpy as np

from berm.arrays import Array
from berm.densities.base import Differentiable, finite_or_zero
from berm.maths import NUMPY, Maths, Tensor
from berm.tape.graph import Graph
from berm.tape.maths import TAPE, invoked
from berm.tape.native import Routine
from berm.tape.program import Program


class Tilted(Differentiable):
    """`power` times the log density, plus a function of the point. It shares the density's coordinates."""

    def __init__(self, inner: Differentiable, tilt: Callable[[Maths, Tensor], Tensor], power: float = 1.0) -> None:
        self.inner, self.tilt, self.power = inner, tilt, power
        graph = Graph(inner.dims)
        self._program = Program.with_gradient(
            graph, power * invoked(inner.routine, graph.input) + tilt(TAPE, graph.input)
        )
        self.starts, self.cost = inner.starts, inner.cost + self._program.cost

    def __call__(self, x: Array) -> Array:
        with np.errstate(all="ignore"):
            return finite_or_zero(self.power * self.inner(x) + self.tilt(NUMPY, x.T))

    def routine(self) -> Routine:
        return self._program.routine()

    @property
    def leading(self) -> Array:
        return self.inner.leading

    @property
    def whole(self) -> Differentiable:
        return self.inner

    def recentred(self, points: Array) -> Array:
        return self.inner.recentred(points)
