"""Drawing from a structural equation model's posterior, with nothing to compile."""

import numpy as np

from berm.analyses.sem.density import SemDensity
from berm.analyses.sem.spec import SemSpec
from berm.arrays import Array
from berm.engines.adaptive.chains import run_chains
from berm.engines.adaptive.target import PoorProposalError
from berm.engines.running import one_thread, progress_bar
from berm.model.posterior import Draws, Sampling

_MOST_WITHOUT_GRADIENTS = 45  # parameters
_NUTS_EVALUATIONS = 1_000_000  # about as many as take the time that NUTS does


def sample(spec: SemSpec, sampling: Sampling) -> Draws:
    """By the collapsed engine's independence sampler, or by NUTS where that is slow or unsure."""
    density, rng = SemDensity(spec), np.random.default_rng(sampling.seed)
    try:
        if len(density.coordinates) > _MOST_WITHOUT_GRADIENTS or sampling.control:
            raise PoorProposalError
        with one_thread(), progress_bar("Sampling", sampling.progress) as progress:
            chains = run_chains(density, sampling, rng, progress, _NUTS_EVALUATIONS * density.cost)
        x, stats, method = chains.x, {"acceptance_rate": chains.acceptance}, "independence Metropolis-Hastings"
    except PoorProposalError:
        (x, stats), method = _by_nuts(density, sampling), "NUTS"
    values = density.complete(x, np.empty(0), rng)
    parameters = {str(name): drawn.reshape(sampling.chains, -1) for name, drawn in values.items()}
    return Draws(parameters, (), stats, f"{method}, with the latent variables integrated out")


def _by_nuts(density: SemDensity, sampling: Sampling) -> tuple[Array, dict[str, Array]]:
    """On coordinates in which the posterior is about standard normal near its peak."""
    from berm.engines.nuts import run_nuts

    (peak,), step = density.starts, 1e-3
    slopes = [[density.with_gradient(peak + sign * step * axis)[1] for axis in np.eye(len(peak))] for sign in (-1, 1)]
    curvature = np.subtract(slopes[0], slopes[1]) / (2 * step)
    values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
    root = vectors / np.sqrt(np.maximum(np.abs(values), 0.25)) @ vectors.T  # symmetric, so that axes keep their meaning

    def whitened(point: Array) -> tuple[float, Array]:
        height, gradient = density.with_gradient(peak + root @ point)
        return height, root @ gradient

    points, stats = run_nuts(whitened, len(peak), sampling)
    return peak + points.reshape(-1, len(peak)) @ root, stats
