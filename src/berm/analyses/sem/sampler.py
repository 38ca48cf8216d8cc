"""Drawing from a structural equation model's posterior, with nothing to compile."""

from dataclasses import replace

import numpy as np

from berm.analyses.sem.density import SemDensity
from berm.analyses.sem.spec import SemSpec
from berm.analyses.sem.structure import LOADING
from berm.arrays import Array
from berm.densities.base import PoorProposalError
from berm.errors import warn
from berm.model.posterior import Draws, Sampling
from berm.running import one_thread, progress_bar
from berm.samplers.independence.chains import run_chains

_CURE = "The indicator that sets its sign is too weak: put a stronger one first, or use std_lv=True and no bound."
_MOST_WITHOUT_GRADIENTS = 90  # parameters
_NUTS_EVALUATIONS = 1_000_000  # about as many as take the time that NUTS does


def run(spec: SemSpec, sampling: Sampling) -> tuple[str, Draws]:
    """Sample, and say which engine did: the collapsed one, or NUTS where that is slow or unsure."""
    density, rng = SemDensity(spec), np.random.default_rng(sampling.seed)
    try:
        if len(density.coordinates) > _MOST_WITHOUT_GRADIENTS or sampling.control:
            raise PoorProposalError
        with one_thread(), progress_bar("Sampling", sampling.progress) as progress:
            chains = run_chains(density, sampling, rng, progress, _NUTS_EVALUATIONS * density.cost)
        x, stats, method = chains.x, {"acceptance_rate": chains.acceptance}, "independence Metropolis-Hastings"
        backend, settings = "collapsed", {}
    except PoorProposalError:
        (x, stats), method = _by_nuts(density, sampling), "NUTS (nutpie)"
        backend, settings = "nutpie", sampling.for_nuts
        if len(density.starts) > 1:
            stats["one_sign"] = np.ones_like(stats["diverging"])
    values = density.complete(x, np.empty(0), rng)
    parameters = {str(name): drawn.reshape(sampling.chains, -1) for name, drawn in values.items()}
    _warn_of_flips(spec, np.column_stack(list(values.values())))
    method += ", with the latent variables integrated out" * bool(spec.ram.structure.latent)
    return backend, Draws(parameters, (), stats, method, settings)


def _warn_of_flips(spec: SemSpec, values: Array) -> None:
    is_loading = [rows[0].op == LOADING for rows in spec.ram.structure.free.values()]
    for factor, signs in spec.mirrors(np.median(spec.theta(values), axis=0)[None]).items():
        if (loadings := values[:, (signs < 0) & is_loading]).size:
            flipped = np.mean(loadings @ np.median(loadings, axis=0) < 0)
            if flipped > 0.02:
                warn(f"'{factor}' has the opposite sign in {flipped:.0%} of the draws, so means mislead. {_CURE}")


def _by_nuts(density: SemDensity, sampling: Sampling) -> tuple[Array, dict[str, Array]]:
    """On coordinates in which the posterior is about standard normal near its peak."""
    from berm.export.nuts import run_nuts

    peak, step = density.starts[0], 1e-3
    slopes = [[density.with_gradient(peak + sign * step * axis)[1] for axis in np.eye(len(peak))] for sign in (-1, 1)]
    curvature = np.subtract(slopes[0], slopes[1]) / (2 * step)
    values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
    root = vectors / np.sqrt(np.maximum(np.abs(values), 0.25)) @ vectors.T  # symmetric, so that axes keep their meaning

    def whitened(point: Array) -> tuple[float, Array]:
        height, gradient = density.with_gradient(peak + root @ point)
        return height, root @ gradient

    points, stats = run_nuts(whitened, len(peak), replace(sampling, cores=1))  # threads would queue for Python
    return peak + points.reshape(-1, len(peak)) @ root, stats
