"""Compiling a density once for all the data that give it the same structure."""

import math
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.graph import Constant, FunctionGraph, rewrite_graph
from pytensor.tensor import TensorConstant

from berm.arrays import Array
from berm.export.nuts import Density
from berm.export.pymc.flat import FlatModel
from berm.maths import Tensor

_MOST_KEPT = 16
_LITERALS = (0, 0.5, 1, 2, np.inf)  # which PyTensor can simplify
_LONGEST_SHAPE = 3  # integer vectors up to this length may be shapes, which must stay constant
_compiled: OrderedDict[Hashable, Any] = OrderedDict()


def compiled(flat: FlatModel) -> Density:
    """The data are taken out of the graph, and all that is left of it is the key to the compiled code.

    So two models share code only if they make the same computation, whichever branches their data led to.
    """
    template = Template(flat)
    if (key := tuple(template.structure)) not in _compiled:
        _compiled[key] = _compile(template)
        if len(_compiled) > _MOST_KEPT:
            _compiled.popitem(last=False)
    _compiled.move_to_end(key)
    function, data = _compiled[key], tuple(template.data.values())

    def density(point: Array) -> tuple[float, Array]:
        try:
            logp, gradient = function(point, *data)
        except ArithmeticError:
            return -math.inf, np.zeros(len(point))
        return float(logp), gradient

    return density


def _compile(template: "Template") -> Any:
    """The function that PyTensor would wrap. Unlike nutpie's own wrapper, Numba can keep it on disk."""
    logp = rewrite_graph(template.logp, include=("canonicalize", "stabilize"))
    outputs = [logp, pt.grad(logp, template.point)]
    function = pytensor.function([template.point, *template.data], outputs, mode="NUMBA", on_unused_input="ignore")
    function.vm.jit_fn.targetoptions["nogil"] = True  # so that chains can run side by side
    return function.vm.jit_fn


class Template:
    """A density with inputs in the place of its data."""

    def __init__(self, flat: FlatModel) -> None:
        self.point, self.lengths = flat.point, flat.lengths
        self.data: dict[Tensor, Array] = {}
        self.structure: list[Hashable] = [flat.size]  # each variable, with its inputs as positions in this list
        self._leaves: dict[Hashable, tuple[int, Tensor]] = {}
        made = {flat.point: (0, flat.point)}
        for node in FunctionGraph([flat.point], [flat.logp], clone=False).toposort():
            places, inputs = zip(*(made.get(v) or self._leaf(v) for v in node.inputs), strict=True)
            outputs = node.clone_with_new_inputs(inputs, strict=False).outputs
            for old, new in zip(node.outputs, outputs, strict=True):
                made[old] = self._add((node.op, places, old.index), new)
        self.logp = made[flat.logp][1]

    def _add(self, description: Hashable, variable: Tensor) -> tuple[int, Tensor]:
        self.structure.append(description)
        return len(self.structure) - 1, variable

    def _leaf(self, constant: Constant) -> tuple[int, Tensor]:
        value = constant.data
        identity = (constant.type, (value.shape, value.tobytes()) if isinstance(value, np.ndarray) else repr(value))
        if identity not in self._leaves:
            self._leaves[identity] = self._input(value) if _is_data(constant) else self._add(identity, constant)
        return self._leaves[identity]

    def _input(self, value: Array) -> tuple[int, Tensor]:
        """The number of rows is left open, but the lengths of parameters spare the compiler some checks."""
        squeezed = np.array(value.squeeze(), order="C")
        given = pt.tensor(shape=[n if n in self.lengths else None for n in squeezed.shape], dtype=value.dtype.name)
        self.data[given] = squeezed
        axes = tuple(axis for axis, n in enumerate(value.shape) if n == 1)
        return self._add((given.type, axes), pt.expand_dims(given, axes))


def _is_data(constant: Constant) -> bool:
    if not isinstance(constant, TensorConstant):
        return False
    if constant.dtype == "float64":
        return constant.data.size > 1 or not np.isin(np.abs(constant.data), _LITERALS).all()
    return bool(constant.data.size > _LONGEST_SHAPE)
