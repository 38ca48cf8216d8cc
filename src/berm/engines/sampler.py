"""The collapsed engine: samples a model's few leading parameters, and draws the rest given them."""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from berm.arrays import chunks
from berm.engines import prior
from berm.engines.adaptive.chains import run_chains
from berm.engines.adaptive.target import PoorProposalError
from berm.engines.collapsed.density import Density
from berm.engines.gibbs import sampler as gibbs
from berm.engines.guided.density import Guided, seconds_to_sample
from berm.engines.running import one_thread, progress_bar, using_cores
from berm.errors import UnsupportedError
from berm.model.posterior import Draws, Sampling, flat
from berm.model.spec import ModelSpec


def sample(spec: ModelSpec, sampling: Sampling, patience: float = math.inf) -> Draws:
    """Raises `UnsupportedError` rather than return draws that it cannot vouch for.

    It does so at once if 1,000 effective draws look set to take more than `patience` seconds.
    """
    if spec.prior_only:
        return prior.sample(spec, sampling)
    rng = np.random.default_rng(sampling.seed)
    with one_thread(), using_cores(sampling.cores), progress_bar("Sampling", sampling.progress) as progress:
        by_gibbs = gibbs.seconds(spec)
        try:
            density = Density(spec) if spec.is_gaussian else Guided(spec, patience=patience)
        except UnsupportedError:
            if by_gibbs == math.inf:
                raise
            return gibbs.sample(spec, sampling, rng, progress)
        seconds = seconds_to_sample(density.starts.shape[1], density.cost / density.noise_efficiency)
        if seconds > 2 * by_gibbs:
            with suppress(PoorProposalError):
                return gibbs.sample(spec, sampling, rng, progress)
        if seconds > patience:
            raise UnsupportedError("NUTS would be faster.")
        return _by_independence(density, sampling, rng, progress, 2 * patience)


def _by_independence(
    density: Density | Guided,
    sampling: Sampling,
    rng: np.random.Generator,
    progress: Callable[[float], None],
    patience: float,
) -> Draws:
    shape = (sampling.chains, sampling.draws)
    effects = tuple(np.empty((*shape, len(g.levels), len(g.coefs))) for g in density.spec.groupings)
    chains = run_chains(density, sampling, rng, lambda done: progress(0.7 * done), patience)
    parts = []
    for part in chunks(len(chains.x), int(density.cost * 1e9), 200_000_000):
        parts.append(density.complete(chains.x[part], chains.noise[part], rng, [flat(e)[part] for e in effects]))
        progress(0.7 + 0.3 * part.stop / len(chains.x))
    parameters = {str(name): np.concatenate([part[name] for part in parts]).reshape(shape) for name in parts[0]}
    method = "independence Metropolis-Hastings on the collapsed posterior"
    return Draws(parameters, effects, {"acceptance_rate": chains.acceptance}, method)
