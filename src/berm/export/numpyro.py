"""NUTS on the PyMC model, run by NumPyro on whichever device JAX chooses."""

from collections.abc import Callable
from importlib.util import find_spec
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np

from berm.arrays import Array
from berm.errors import UnsupportedError
from berm.export.pymc.quiet import quiet
from berm.model.posterior import Draws, Sampling
from berm.model.spec import ModelSpec
from berm.running import progress_bar

if TYPE_CHECKING:
    from berm.export.pymc.flat import FlatModel

_STATS = {
    "diverging": "diverging",
    "n_steps": "num_steps",
    "step_size": "adapt_state.step_size",
    "acceptance_rate": "accept_prob",
    "energy": "energy",
}


def sample(spec: ModelSpec, sampling: Sampling) -> Draws:
    if not (find_spec("jax") and find_spec("numpyro")):
        raise UnsupportedError('backend="numpyro" needs JAX and NumPyro: pip install "berm[numpyro]".')
    with quiet():
        from berm.export.pymc.draws import draw
        from berm.export.pymc.model import model_to_sample

        return draw(model_to_sample(spec), spec, sampling, _run)


def _potential(spec: ModelSpec, flat: "FlatModel") -> Callable[[Any], Any]:
    """Minus the log density, in JAX. Importing PyMC's module makes JAX treat the CPU as several devices."""
    import jax
    from pymc.sampling.jax import get_jaxified_graph

    jax.config.update("jax_enable_x64", True)
    try:
        logp = get_jaxified_graph([flat.point], [flat.logp])
        jax.eval_shape(jax.grad(lambda point: logp(point)[0]), np.zeros(flat.size))
    except (NotImplementedError, ValueError) as error:
        raise UnsupportedError(
            f'JAX lacks a function or a gradient for this {spec.family.name} model ({error}). Use backend="pymc".'
        ) from error
    return lambda point: -logp(point)[0]


def _run(flat: "FlatModel", spec: ModelSpec, sampling: Sampling) -> tuple[Array, dict[str, Array], str, Sampling]:
    potential = _potential(spec, flat)
    import jax
    from numpyro.infer import MCMC, NUTS

    from berm.export.nuts import starting_point

    rng, evaluate = np.random.default_rng(sampling.seed), jax.jit(jax.value_and_grad(potential))
    starts = np.array([starting_point(evaluate, flat.size, rng) for _ in range(sampling.chains)])
    depth = int(sampling.for_nuts["max_treedepth"])
    if jax.default_backend() != "cpu":
        method = "vectorized"
    else:
        method = "parallel" if sampling.chains <= min(sampling.cores, jax.local_device_count()) else "sequential"
    steps, total = count(1), sampling.iter * (1 if method == "vectorized" else sampling.chains)

    class CountedNUTS(NUTS):
        def sample(self, *arguments: Any) -> Any:
            jax.debug.callback(lambda: progress(next(steps) / total))
            return super().sample(*arguments)

    chains = MCMC(
        CountedNUTS(potential_fn=potential, target_accept_prob=sampling.for_nuts["adapt_delta"], max_tree_depth=depth),
        num_warmup=sampling.warmup,
        num_samples=sampling.iter - sampling.warmup,
        num_chains=sampling.chains,
        chain_method=method,
        progress_bar=False,
    )
    key = jax.random.PRNGKey(int(rng.integers(2**31)))
    with progress_bar("Sampling", sampling.progress) as progress:
        chains.run(key, init_params=starts if sampling.chains > 1 else starts[0], extra_fields=tuple(_STATS.values()))
        jax.effects_barrier()
    fields = chains.get_extra_fields(group_by_chain=True)
    stats = {ours: np.array(fields[theirs])[:, :: sampling.thin] for ours, theirs in _STATS.items()}
    stats["tree_depth"] = np.log2(stats["n_steps"]).astype(int) + 1
    stats["reached_max_treedepth"] = stats["n_steps"] >= 2**depth - 1
    return np.array(chains.get_samples(group_by_chain=True))[:, :: sampling.thin], stats, "NUTS (NumPyro)", sampling
