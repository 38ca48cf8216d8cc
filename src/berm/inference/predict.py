"""What a fit says about rows: linear predictors, expected values, replicated responses and log likelihoods."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from berm.arrays import Array, chunks
from berm.design.data import Data
from berm.design.replay import GroupRows, Rows
from berm.engines.prior import draw_effects
from berm.errors import BermError, check_count
from berm.model.posterior import Posterior, flat

Kind = Literal["linpred", "epred", "predict", "log_lik", "cdf"]
ReFormula = str | float | None
_CELLS = 500_000


class Prediction:
    """Some draws of a fit, applied to some rows. Results are (draws, rows), whole or in pieces of bounded size."""

    def __init__(
        self, fit: Posterior, rows: Rows, groups: list[GroupRows], ndraws: int | None, seed: int | None
    ) -> None:
        if seed is not None:
            check_count("seed", seed, 0)
        self.fit, self.rows, self.count = fit, rows, len(rows.data)
        # Never the plain seed: data simulated with it would come back as their own replication's noise.
        self.seed = [fit.sampling.seed if seed is None else seed, *b"predict"]
        rng = np.random.default_rng(self.seed)
        self.draw_ids = np.arange(fit.ndraws)
        if ndraws is not None:
            check_count("ndraws", ndraws)
            if ndraws > fit.ndraws:
                raise BermError(f"ndraws is {ndraws}, but the fit has only {fit.ndraws} draws.")
            self.draw_ids = np.sort(rng.choice(fit.ndraws, ndraws, replace=False))
        self.beta = flat(fit.beta)[self.draw_ids].T
        self.groups = [self._group(part, rng) for part in groups]

    @property
    def data(self) -> pd.DataFrame:
        return self.rows.data

    @property
    def y(self) -> Array:
        return self.rows.y

    def _group(self, part: GroupRows, rng: np.random.Generator) -> tuple[Any, Array]:
        """A sparse design of the levels that occur, and their effects, (levels * coefs, draws)."""
        grouping, draws = self.fit.spec.design.groupings[part.grouping], self.fit.draws
        levels, codes = np.unique(part.codes, return_inverse=True)
        known = levels[levels < len(grouping.levels)]
        effects = np.empty((len(levels), len(part.coefs), len(self.draw_ids)))
        for some in chunks(len(self.draw_ids), len(grouping.levels) * len(grouping.coefs), _CELLS):
            chosen = flat(draws.effects[part.grouping])[self.draw_ids[some]]
            effects[: len(known), :, some] = chosen[:, known][..., part.coefs].transpose(1, 2, 0)
        if len(levels) > len(known):
            values = {name: flat(value)[self.draw_ids] for name, value in draws.parameters.items()}
            new = draw_effects(grouping, values, len(levels) - len(known), rng)
            effects[len(known) :] = new[..., part.coefs].transpose(1, 2, 0)
        width = len(part.coefs)
        places = (
            part.z.ravel(),
            (codes[:, None] * width + np.arange(width)).ravel(),
            np.arange(self.count + 1) * width,
        )
        return sparse.csr_array(places, (self.count, len(levels) * width)), effects.reshape(-1, len(self.draw_ids))

    def _piece(self, kind: Kind, draws: slice, rows: slice, rng: np.random.Generator) -> Array:
        mu = self.rows.x[rows] @ self.beta[:, draws]
        for z, effects in self.groups:
            mu += z[rows] @ effects[:, draws]
        if kind == "linpred":
            return mu.T
        spec = self.fit.spec
        sd = flat(self.fit.scalars["sigma"])[self.draw_ids[draws]] if spec.has_sigma else np.zeros(1)
        with np.errstate(over="ignore", invalid="ignore"):  # wide priors can take a lognormal past the largest float
            if kind == "epred":
                return spec.family.mean(mu, sd).T
            se = self.rows.se
            distribution = spec.family.distribution(mu, sd if se is None else np.hypot(se[rows, None], sd))
            if kind == "predict":
                return distribution.rvs(size=mu.shape, random_state=rng).T
            return (distribution.logpdf if kind == "log_lik" else distribution.cdf)(self.y[rows, None]).T

    def by_rows(self, kind: Kind) -> Iterator[tuple[slice, Array]]:
        rng = np.random.default_rng([*self.seed, 0])
        for rows in chunks(self.count, len(self.draw_ids), _CELLS):
            yield rows, self._piece(kind, slice(None), rows, rng)

    def by_draws(self, kind: Kind) -> Iterator[Array]:
        rng = np.random.default_rng([*self.seed, 1])
        for draws in chunks(len(self.draw_ids), self.count, 2 * _CELLS):
            yield self._piece(kind, draws, slice(None), rng)

    def whole(self, kind: Kind) -> Array:
        result = np.empty((self.count, len(self.draw_ids))).T
        for rows, piece in self.by_rows(kind):
            result[:, rows] = piece
        return result


def prepare(
    fit: Posterior,
    newdata: Data | None = None,
    re_formula: ReFormula = None,
    allow_new_levels: bool = False,
    ndraws: int | None = None,
    seed: int | None = None,
) -> Prediction:
    rows = Rows(fit.spec.design, newdata)
    return Prediction(fit, rows, rows.groups(re_formula, allow_new_levels), ndraws, seed)


def posterior_linpred(
    fit: Posterior,
    newdata: Data | None = None,
    re_formula: ReFormula = None,
    *,
    allow_new_levels: bool = False,
    ndraws: int | None = None,
    seed: int | None = None,
) -> Array:
    """Draws of the linear predictor, (draws, rows), for the fitted rows or for `newdata`.

    `re_formula` is None for all group terms, "NA" for none, or some such as "(1 | subj)". With `allow_new_levels`, each
    unseen level gets its own draw from the group distribution. `ndraws` takes a random subset of the draws. `seed`
    defaults to the fit's, so a repeated call gives the same array.
    """
    return prepare(fit, newdata, re_formula, allow_new_levels, ndraws, seed).whole("linpred")


def posterior_epred(fit: Posterior, newdata: Data | None = None, re_formula: ReFormula = None, **options: Any) -> Array:
    """Draws of the response's expected value. The arguments are those of `posterior_linpred`."""
    return prepare(fit, newdata, re_formula, **options).whole("epred")


def posterior_predict(
    fit: Posterior, newdata: Data | None = None, re_formula: ReFormula = None, **options: Any
) -> Array:
    """Draws of the response itself. The arguments are those of `posterior_linpred`."""
    return prepare(fit, newdata, re_formula, **options).whole("predict")


def log_lik(fit: Posterior, newdata: Data | None = None, re_formula: ReFormula = None, **options: Any) -> Array:
    """Each row's log likelihood under each draw. The arguments are those of `posterior_linpred`."""
    return prepare(fit, newdata, re_formula, **options).whole("log_lik")
