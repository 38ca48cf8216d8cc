"""Compiling a density once for all the data that give it the same structure."""

from collections import OrderedDict
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import numpy as np
import nutpie
import pymc as pm
import pytensor
from pytensor.graph import Constant, FunctionGraph
from pytensor.tensor import TensorConstant

from berm.arrays import Array
from berm.engines.pymc.flat import FlatModel
from berm.engines.pymc.variables import Tensor

POINT = "point"
_MOST_KEPT = 8
_LITERALS = (0, 0.5, 1, 2, np.inf)  # which PyTensor can simplify
_LONGEST_INDEX = 8  # integer vectors up to this length may be shapes, which must stay constant
_compiled: OrderedDict[Hashable, Any] = OrderedDict()


def compiled(flat: FlatModel) -> Any:
    """nutpie's form of the density, whose one variable is `POINT`.

    The data are taken out of the graph, and all that is left of it is the key to the compiled code. So two models share
    code only if they make the same computation, whichever branches their data led to while they were built.
    """
    with pm.Model(model=None, check_bounds=False) as model:
        logp, data, key = _without_data(flat, pm.Flat(POINT, shape=flat.size))
        pm.Potential("density", logp)
    if key not in _compiled:
        _compiled[key] = nutpie.compile_pymc_model(model, var_names=[POINT])
        if len(_compiled) > _MOST_KEPT:
            _compiled.popitem(last=False)
    _compiled.move_to_end(key)
    result = _compiled[key]
    for name, value in data.items():
        with suppress(KeyError):  # the compiler found no use for it
            result = result.with_data(**{name: value})
    return result


def _is_data(constant: Constant) -> bool:
    if not isinstance(constant, TensorConstant):
        return False
    if constant.dtype == "float64":
        return constant.data.size > 1 or not np.isin(np.abs(constant.data), _LITERALS).all()
    return bool(constant.data.size > _LONGEST_INDEX)


def _without_data(flat: FlatModel, point: Tensor) -> tuple[Tensor, dict[str, Array], Hashable]:
    """The density at `point` with shared variables for its data, their values by name, and the graph's structure."""
    made: dict[Any, tuple[int, Tensor]] = {flat.point: (0, point)}
    by_value: dict[Hashable, tuple[int, Tensor]] = {}
    structure: list[Hashable] = [flat.size]
    data: dict[str, Array] = {}

    def add(description: Hashable, variable: Tensor) -> tuple[int, Tensor]:
        structure.append(description)
        return len(structure) - 1, variable

    def leaf(constant: Constant) -> tuple[int, Tensor]:
        value = constant.data
        identity = (constant.type, (value.shape, value.tobytes()) if isinstance(value, np.ndarray) else repr(value))
        if identity not in by_value and _is_data(constant):
            # The number of rows is left open, but known lengths spare the compiler some checks.
            shape = tuple(n if n == 1 or n in flat.lengths else None for n in value.shape)
            data[name := f"data{len(data)}"] = value
            shared = pytensor.shared(np.array(value, order="C"), name, shape=shape)
            by_value[identity] = add(shared.type, shared)
        elif identity not in by_value:
            by_value[identity] = add(identity, constant)
        return by_value[identity]

    for node in FunctionGraph([flat.point], [flat.logp], clone=False).toposort():
        places, inputs = zip(*(made.get(v) or leaf(v) for v in node.inputs), strict=True)
        outputs = node.clone_with_new_inputs(inputs, strict=False).outputs
        made |= {old: add((node.op, places, old.index), new) for old, new in zip(node.outputs, outputs, strict=True)}
    return (made.get(flat.logp) or leaf(flat.logp))[1], data, tuple(structure)
