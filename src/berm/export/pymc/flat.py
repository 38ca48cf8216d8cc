"""A PyMC model as functions of one unconstrained vector, which is about standard in scale and near 0."""

import math
from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.logprob.utils import local_remove_check_parameter
from pytensor.compile import Mode, SharedVariable
from pytensor.graph import FunctionGraph, clone_replace, graph_inputs, vectorize_graph
from pytensor.graph.rewriting.basic import MergeOptimizer, in2out
from pytensor.tensor.rewriting.basic import topo_unconditional_constant_folding

from berm.arrays import Array
from berm.maths import Tensor

_DRAWS_AT_ONCE = 1000


@dataclass(frozen=True, eq=False)
class FlatModel:
    point: Tensor
    lengths: list[int]  # of the variables that are laid end to end in it
    logp: Tensor
    kept: Tensor

    @property
    def size(self) -> int:
        return sum(self.lengths)

    def keep(self, points: Array) -> Array:
        """`kept` at each of (chain, draw, element). Done in batches, it is quick enough without a compiler."""
        batch = pt.tensor(shape=(None, self.size), dtype="float64")
        kept = vectorize_graph(self.kept, {self.point: batch})
        function = pytensor.function([batch], kept, mode=Mode("py", None), on_unused_input="ignore")
        rows = points.reshape(-1, self.size)
        parts = [function(part) for part in np.array_split(rows, math.ceil(len(rows) / _DRAWS_AT_ONCE))]
        return np.concatenate(parts).reshape(*points.shape[:2], -1)


def flatten(model: pm.Model, kept: Tensor) -> FlatModel:
    """Call it with PyTensor's compilers switched off."""
    start = model.initial_point(random_seed=0)
    shapes = [start[model.rvs_to_values[rv].name].shape for rv in model.free_RVs]
    lengths = [int(math.prod(shape)) for shape in shapes]
    point = pt.tensor(shape=(sum(lengths),), dtype="float64")
    outputs = [model.logp(), *model.replace_rvs_by_values([kept])]
    replacements = {
        shared: pt.constant(shared.get_value())
        for shared in graph_inputs(outputs)
        if isinstance(shared, SharedVariable)
    }
    for rv, shape, length, end in zip(model.free_RVs, shapes, lengths, np.cumsum(lengths).tolist(), strict=True):
        part = point[end - length : end] if shape else point[end - 1]
        replacements[model.rvs_to_values[rv]] = part.reshape(shape) if len(shape) > 1 else part
    graph = FunctionGraph([point], clone_replace(outputs, replacements))
    # The transforms keep every parameter valid, so PyMC's checks of them can go.
    for rewrite in (in2out(local_remove_check_parameter), topo_unconditional_constant_folding, MergeOptimizer()):
        rewrite.rewrite(graph)
    return FlatModel(graph.inputs[0], lengths, *graph.outputs)
