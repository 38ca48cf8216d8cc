"""Draws from a PyMC model, whether berm or Bambi built it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pytensor

from berm.arrays import Array
from berm.errors import UnsupportedError
from berm.export.nuts import run_nuts
from berm.export.pymc.compiling import compiled
from berm.export.pymc.flat import FlatModel, flatten
from berm.export.pymc.maths import PYTENSOR
from berm.export.pymc.priors import Graph
from berm.maths import Tensor
from berm.model.posterior import Draws, Sampling
from berm.model.spec import ModelSpec
from berm.samplers import prior

_CAREFUL = 0.97  # adapt_delta, after divergences
_MOST_TO_RERUN = 200  # parameters, group effects included

# The points, (chain, draw, element), the sampler's statistics, its name, and what it ran with.
Sampler = Callable[[FlatModel, ModelSpec, Sampling], tuple[Array, dict[str, Array], str, Sampling]]


def _nutpie(flat: FlatModel, spec: ModelSpec, sampling: Sampling) -> tuple[Array, dict[str, Array], str, Sampling]:
    # A shift such as ndt trades off against all the rest.
    has_shift = any(dpar.typical == "least" for one in spec.likelihoods for dpar in one.family.dpars)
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
    # Only the density needs to be fast. Starting points and shapes would otherwise each wait for a compiler.
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        flat = flatten(graph.model, kept_of(graph, spec))
        points, stats, name, used = sampler(flat, spec, sampling)
        draws = Draws(*unpacked(flat.keep(points), spec), stats, name, used.for_nuts)
    if graph.approximation.misses_a_mode(draws):
        return replace(draws, stats=stats | {"missed_mode": np.ones(points.shape[:2], bool)})
    return draws


def kept_of(graph: Graph, spec: ModelSpec) -> Tensor:
    """All parameters, and then each term's effects."""
    parameters = PYTENSOR.stack([graph.values[name] for name in spec.order])
    return PYTENSOR.joined([parameters, *(graph.values[term.name] for term in spec.gaussian_terms)])


def unpacked(kept: Array, spec: ModelSpec) -> tuple[dict[str, Array], tuple[Array, ...]]:
    """From values of `kept_of` on the last axis, the parameters and each term's (..., level, coef) effects."""
    terms = spec.gaussian_terms
    parameters, *parts, _ = np.split(kept, np.cumsum([len(spec.order), *(term.size for term in terms)]), axis=-1)
    effects = (part.reshape(*kept.shape[:-1], -1, term.levels) for part, term in zip(parts, terms, strict=True))
    return {name: parameters[..., i].copy() for i, name in enumerate(spec.order)}, tuple(u.mT.copy() for u in effects)
