"""Running nutpie on a density."""

import inspect
import time
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
import nutpie
import pyarrow
from nutpie.compiled_pyfunc import from_pyfunc
from threadpoolctl import threadpool_limits

from berm.arrays import Array
from berm.errors import BermError
from berm.model.posterior import Sampling
from berm.running import progress_bar

Density = Callable[[Array], tuple[float, Array]]  # the log density at a point, and its gradient

_WORTH_A_THREAD = 3e-5  # seconds for a gradient; quicker chains would only queue for the interpreter
_LOW_RANK: dict[str, Any] = (
    {"adaptation": "low_rank"}
    if "adaptation" in inspect.signature(nutpie.sample).parameters
    else {"low_rank_modified_mass_matrix": True}
)

_STATS = {
    "diverging": "diverging",
    "reached_max_treedepth": "maxdepth_reached",
    "tree_depth": "depth",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "acceptance_rate": "mean_tree_accept",
    "energy": "energy",
}


def starting_point(density: Density, size: int, rng: np.random.Generator) -> Array:
    """A random point within 1 of the origin in each coordinate, or nearer if the density is zero so far out."""
    for radius in np.repeat(0.5 ** np.arange(20), 3):
        logp, gradient = density(point := rng.uniform(-radius, radius, size))
        if np.isfinite(logp) and np.isfinite(gradient).all():
            return point
    raise BermError(
        "NUTS found no starting values at which the posterior density is positive. "
        "Check that the priors and links keep the family's parameters in their ranges."
    )


def run_nuts(
    density: Density, size: int, sampling: Sampling, has_ridge: bool = False
) -> tuple[Array, dict[str, Array]]:
    """The kept points, (chain, draw, element), and the sampler's statistics under ArviZ's names.

    With `has_ridge`, the sampler learns the main correlations as well as the scales.
    """
    model = from_pyfunc(
        size,
        lambda: density,
        lambda *_: lambda point: {"point": point},
        [np.dtype(float)],
        [(size,)],
        ["point"],
        make_initial_point_fn=lambda seed: starting_point(density, size, np.random.default_rng(seed)),
    )
    # Threads within BLAS would compete with the chains.
    with threadpool_limits(1, "blas"):
        point = starting_point(density, size, np.random.default_rng(0))
        is_quick = min(timeit.repeat(lambda: density(point), number=1, repeat=5)) < _WORTH_A_THREAD
        # nutpie's blocking call answers Ctrl-C with a partial trace, so the waiting is done here.
        sampler = nutpie.sample(
            model,
            draws=sampling.iter - sampling.warmup,
            tune=sampling.warmup,
            chains=sampling.chains,
            cores=1 if is_quick else min(sampling.cores, sampling.chains),
            seed=int(np.random.SeedSequence(sampling.seed).generate_state(1)[0]),
            target_accept=sampling.for_nuts["adapt_delta"],
            maxdepth=int(sampling.for_nuts["max_treedepth"]),
            progress_bar=False,
            blocking=False,
            **(_LOW_RANK if has_ridge else {}),
            return_raw_trace=True,
        )
        try:
            draws, stats = _wait(sampler, sampling).get_arrow_trace()
        except RuntimeError as error:
            raise BermError(f"NUTS could not sample this model: {str(error).splitlines()[0]}") from error
        except KeyboardInterrupt:
            sampler.cancel()
            raise

    def kept(chains: list[Any], name: str) -> Array:
        columns = [pyarrow.array(chain.column(name)).slice(sampling.warmup) for chain in chains]
        arrays = [(c.flatten() if hasattr(c, "flatten") else c).to_numpy(zero_copy_only=False) for c in columns]
        return np.stack([array.reshape(sampling.iter - sampling.warmup, -1)[:: sampling.thin] for array in arrays])

    return kept(draws, "point"), {ours: kept(stats, theirs)[..., 0] for ours, theirs in _STATS.items()}


def _wait(sampler: Any, sampling: Sampling) -> Any:
    total = sampling.chains * sampling.iter
    with progress_bar("Sampling", sampling.progress) as progress:
        pause = 0.5
        while True:
            try:
                return sampler.wait(timeout=pause)
            except TimeoutError:
                if sampling.progress:
                    # Older nutpie can count draws only by copying the trace, so a large one is counted rarely.
                    start = time.perf_counter()
                    progress(sum(chain.num_rows for chain in sampler.inspect().get_arrow_trace()[1]) / total)
                    pause = max(0.5, 30 * (time.perf_counter() - start))
