"""Draws from a PyMC model, whether berm or Bambi built it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pytensor
import pytensor.tensor as pt

from berm.arrays import Array
from berm.errors import UnsupportedError
from berm.export.nuts import run_nuts
from berm.export.pymc.compiling import compiled
from berm.export.pymc.flat import FlatModel, flatten
from berm.export.pymc.model import Graph
from berm.export.pymc.modes import mode_stats
from berm.model.posterior import Draws, Sampling
from berm.model.spec import ModelSpec
from berm.samplers import prior

_CAREFUL = 0.97  # adapt_delta, after divergences
_MOST_TO_RERUN = 200  # parameters, group effects included

# The points, (chain, draw, element), the sampler's statistics, its name, and what it ran with.
Sampler = Callable[[FlatModel, ModelSpec, Sampling], tuple[Array, dict[str, Array], str, Sampling]]


def _nutpie(flat: FlatModel, spec: ModelSpec, sampling: Sampling) -> tuple[Array, dict[str, Array], str, Sampling]:
    has_shift = any(dpar.typical == "least" for dpar in spec.family.dpars)  # which trades off against all the rest
    density = compiled(flat)
    points, stats = run_nuts(density, flat.size, sampling, has_shift)
    if not stats["diverging"].any() or "adapt_delta" in sampling.control or flat.size > _MOST_TO_RERUN:
        return points, stats, "NUTS (nutpie)", sampling
    careful = replace(sampling, control={**sampling.control, "adapt_delta": _CAREFUL})
    return *run_nuts(density, flat.size, careful, has_shift), "NUTS (nutpie, rerun after divergences)", careful


def draw(graph: Graph, spec: ModelSpec, sampling: Sampling, sampler: Sampler = _nutpie) -> Draws:
    if spec.prior_only or not graph.model.free_RVs:
        shape = (sampling.chains, sampling.draws)
        stats = {name: np.zeros(shape, bool) for name in ("diverging", "reached_max_treedepth")}
        return replace(prior.sample(spec, sampling), stats=stats)
    if not sampling.warmup:
        raise UnsupportedError("NUTS tunes itself during the warmup, so warmup=0 is not supported.")
    effects = [effect for grouping in graph.effects for effect in grouping]
    kept = pt.concatenate([*(pt.atleast_1d(value) for value in graph.parameters.values()), *effects])
    # Only the density needs to be fast. Starting points and shapes would otherwise each wait for a compiler.
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        flat = flatten(graph.model, kept)
        points, stats, name, used = sampler(flat, spec, sampling)
        draws = _unpack(flat.keep(points), graph, spec, stats, name)
    return replace(draws, stats=draws.stats | mode_stats(spec, draws), settings=used.for_nuts)


def _unpack(values: Array, graph: Graph, spec: ModelSpec, stats: dict[str, Array], sampler: str) -> Draws:
    parameters = {name: values[..., i].copy() for i, name in enumerate(graph.parameters)}
    effects, start = [], len(parameters)
    for grouping in spec.design.groupings:
        shape = (len(grouping.coefs), len(grouping.keys))
        stop = start + shape[0] * shape[1]
        effects.append(values[..., start:stop].reshape(*values.shape[:2], *shape).swapaxes(2, 3).copy())
        start = stop
    return Draws(parameters, tuple(effects), stats, sampler)
