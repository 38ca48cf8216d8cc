"""Functions from one vector to another that compiled code can call without Python's lock."""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from berm.arrays import Array

_SIGNATURE = ctypes.CFUNCTYPE(None, ctypes.c_int64)


def kept_on_disk(compiler: Any, *signature: str, **options: Any) -> Callable[[Any], Any]:
    """Numba's decorator with its cache, or without if there is no folder that it may write to."""

    def decorate(function: Any) -> Any:
        try:
            return compiler(*signature, cache=True, error_model="numpy", **options)(function)
        except RuntimeError:
            return compiler(*signature, error_model="numpy", **options)(function)

    return decorate


@intrinsic
def call(_: Any, function: Any, argument: Any) -> Any:
    """Call the C function `void f(int64)` at an address."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [ir.IntType(64)])
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), [values[1]])
        return context.get_dummy_value()

    return types.void(types.int64, types.int64), lower


@kept_on_disk(njit, nogil=True)
def _call_on_each(function: int, argument: int, inputs: Array, outputs: Array, points: Array, results: Array) -> None:
    for k in range(len(points)):
        for i in range(len(inputs)):
            inputs[i] = points[k, i]
        call(function, argument)
        for i in range(len(outputs)):
            results[k, i] = outputs[i]


class Routine:
    """`call(function, argument)` fills `outputs` from `inputs`. Each thread needs its own."""

    def __init__(self, function: int, argument: int, inputs: Array, outputs: Array, owned: Sequence[Any] = ()) -> None:
        """`owned` keeps alive what the addresses refer to."""
        self.function, self.argument, self.inputs, self.outputs, self.owned = function, argument, inputs, outputs, owned
        self.failures: list[BaseException] = []

    @classmethod
    def of(cls, function: Callable[[Array], Array], size: int, result_size: int) -> "Routine":
        """From a Python function, whose exceptions wait for `check` since they cannot pass through C."""
        inputs, outputs, failures = np.zeros(size), np.zeros(result_size), list[BaseException]()

        @_SIGNATURE
        def callback(_: int) -> None:
            try:
                with np.errstate(all="ignore"):
                    outputs[:] = np.nan if failures else function(inputs)
            except BaseException as failure:
                failures.append(failure)
                outputs[:] = np.nan

        routine = cls(ctypes.cast(callback, ctypes.c_void_p).value or 0, 0, inputs, outputs, [callback])
        routine.failures = failures
        return routine

    def check(self) -> None:
        for inner in self.owned:
            if isinstance(inner, Routine):
                inner.check()
        if self.failures:
            raise self.failures.pop()

    def __call__(self, points: Array) -> Array:
        """(batch, outputs) from (batch, inputs)."""
        points, results = np.require(points, float, ["C", "W"]), np.empty((len(points), len(self.outputs)))
        assert points.shape == (len(points), len(self.inputs))
        _call_on_each(self.function, self.argument, self.inputs, self.outputs, points, results)
        self.check()
        return results
