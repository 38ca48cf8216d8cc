"""Draws from a PyMC model, whether berm or Bambi built it."""

import numpy as np
import nutpie
import pymc as pm
import pytensor
import pytensor.tensor as pt

from berm.arrays import Array
from berm.engines.pymc.model import Graph
from berm.engines.pymc.nuts import run_nuts
from berm.errors import UnsupportedError
from berm.model.posterior import Draws, Sampling
from berm.model.spec import ModelSpec

_KEPT = "kept"


def draw(graph: Graph, spec: ModelSpec, sampling: Sampling) -> Draws:
    with graph.model:
        effects = [effect for grouping in graph.effects for effect in grouping]
        kept = pm.Deterministic(_KEPT, pt.concatenate([pt.stack(list(graph.parameters.values())), *effects]))
    # Only the density needs to be fast. Starting points and shapes would otherwise each wait for a compiler.
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        if spec.prior_only or not graph.model.free_RVs:
            shape = (sampling.chains, sampling.draws)
            values = np.reshape(pm.draw(kept, shape[0] * shape[1], random_seed=sampling.seed), (*shape, -1))
            stats = {name: np.zeros(shape, bool) for name in ("diverging", "reached_max_treedepth")}
            return _unpack(values, graph, spec, stats, "independent draws from the prior")
        if not sampling.warmup:
            raise UnsupportedError("NUTS tunes itself during the warmup, so warmup=0 is not supported.")
        graph.model.check_bounds = False  # the transforms keep every parameter valid
        compiled = nutpie.compile_pymc_model(graph.model, var_names=[_KEPT])
    values, stats = run_nuts(compiled, _KEPT, sampling)
    return _unpack(values, graph, spec, stats, "NUTS (nutpie)")


def _unpack(values: Array, graph: Graph, spec: ModelSpec, stats: dict[str, Array], sampler: str) -> Draws:
    parameters = {name: values[..., i].copy() for i, name in enumerate(graph.parameters)}
    effects, start = [], len(parameters)
    for grouping in spec.design.groupings:
        shape = (len(grouping.coefs), len(grouping.keys))
        stop = start + shape[0] * shape[1]
        effects.append(values[..., start:stop].reshape(*values.shape[:2], *shape).swapaxes(2, 3).copy())
        start = stop
    return Draws(parameters, tuple(effects), stats, sampler)
