"""Replicated responses for the fitted rows."""

from collections.abc import Iterator

import numpy as np

from berm.arrays import Array, chunks
from berm.design.design import Design
from berm.errors import BermError, check_count
from berm.model.posterior import Posterior, flat


def linear_predictor(fit: Posterior, design: Design, draw_ids: Array) -> Array:
    """`mu` for the rows of `design`, (draws, rows). `draw_ids` count through the chains laid end to end."""
    at = np.divmod(draw_ids, fit.sampling.draws)
    mu = fit.beta[at] @ design.x.T
    for effects, z, codes in zip(fit.draws.effects, design.z, design.codes, strict=True):
        for by_level, column in zip(np.moveaxis(effects[at], -1, 0), z.T, strict=True):
            mu += by_level[:, codes] * column
    return mu


def residual_sd(fit: Posterior, design: Design, draw_ids: Array) -> Array:
    """The sd of a row around `mu`, in a shape that broadcasts to (draws, rows)."""
    sigma = flat(fit.scalars["sigma"])[draw_ids, None] if fit.spec.has_sigma else np.zeros((1, 1))
    return sigma if design.se is None else np.hypot(design.se, sigma)


def replications(fit: Posterior, ndraws: int | None, seed: int | None) -> Iterator[Array]:
    """Replicated data sets in pieces of bounded size, each (some draws, rows)."""
    if seed is not None:
        check_count("seed", seed, 0)
    # Never the plain seed: data simulated with it would come back as their own replication's noise.
    rng = fit.rng("predict") if seed is None else np.random.default_rng([seed, *b"predict"])
    draw_ids = np.arange(fit.ndraws)
    if ndraws is not None:
        check_count("ndraws", ndraws)
        if ndraws > fit.ndraws:
            raise BermError(f"ndraws is {ndraws}, but the fit has only {fit.ndraws} draws.")
        draw_ids = np.sort(rng.choice(fit.ndraws, ndraws, replace=False))
    design = fit.spec.design
    for part in chunks(len(draw_ids), len(design.y), 1_000_000):
        mu, sd = linear_predictor(fit, design, draw_ids[part]), residual_sd(fit, design, draw_ids[part])
        with np.errstate(over="ignore", invalid="ignore"):  # wide priors can take a lognormal past the largest float
            replicated = fit.spec.family.distribution(mu, sd).rvs(size=mu.shape, random_state=rng)
        yield replicated


def posterior_predict(fit: Posterior, *, ndraws: int | None = None, seed: int | None = None) -> Array:
    """Draws of the response for the fitted rows, (draws, rows), given each group's own effects.

    `ndraws` takes a random subset of the draws. `seed` defaults to the fit's, so a repeated call gives the same array.
    """
    predicted, filled = np.empty(0), 0
    for part in replications(fit, ndraws, seed):
        if not filled:
            predicted = np.empty((ndraws or fit.ndraws, part.shape[1]))
        predicted[filled : filled + len(part)] = part
        filled += len(part)
    return predicted
