"""Cross-validation by refitting: dividing the rows into folds, and predicting each fold from the others."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from berm.arrays import Array
from berm.design.data import column
from berm.errors import BermError, DataError, check_count, choose, rows_named
from berm.inference.loo import log_mean_exp
from berm.inference.predict import prepare
from berm.inference.refit import refit
from berm.model.posterior import Posterior
from berm.model.terms.groups import Groups
from berm.running import progress_bar

Folds: TypeAlias = str | Sequence[object] | Array | pd.Series | None


def make_folds(fit: Posterior, K: int, folds: Folds, group: str | None, seed: int | None) -> Array:
    """Each fitted row's fold, numbered from 0. They do not depend on the fit's seed, so that models share them."""
    if seed is not None:
        check_count("seed", seed, 0)
    rng = np.random.default_rng([seed or 0, *b"folds"])
    rows = np.arange(len(fit.spec.design.kept))
    if folds is not None and not isinstance(folds, str):
        if group is not None:
            raise BermError("Give group= or a fold for each row, not both.")
        return _numbered(fit, _given(fit, folds), "folds")
    if folds is not None:
        choose("folds", folds, ("stratified", "grouped", "loo"))
    if group is None:
        if folds in ("stratified", "grouped"):
            raise BermError(f'folds="{folds}" needs group=, the name of a column.')
        return rows if folds == "loo" else _deal(rng.permutation(rows), K, "rows")
    levels = _levels(fit, group)
    if folds == "stratified":
        shuffled = rng.permutation(rows)
        return _deal(shuffled[np.argsort(levels[shuffled], kind="stable")], K, "rows")
    if folds == "grouped":
        return _deal(rng.permutation(levels.max() + 1), K, f"levels of '{group}'")[levels]
    return levels


def kfold_terms(fit: Posterior, folds: Array, seed: int | None) -> pd.DataFrame:
    """For each fitted row: `lpd` under the whole fit, and `elpd` under the fit without its fold."""
    if folds.max() == 0:
        raise BermError("All rows are in one fold, which leaves none to fit.")
    lpd = np.concatenate([log_mean_exp(log_lik) for _, log_lik in prepare(fit).by_rows("log_lik")])
    elpd = held_out_elpd(fit, [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)], seed)
    return pd.DataFrame({"lpd": lpd, "elpd": elpd}, index=fit.spec.design.kept)


def held_out_elpd(fit: Posterior, held_out: Sequence[Array], seed: int | None = None) -> Array:
    """Each row's log predictive density under a refit without its set of `held_out`; NaN for rows in no set."""
    design = fit.spec.design
    elpd = np.full(len(design.kept), np.nan)
    seed = fit.sampling.seed if seed is None else seed
    with progress_bar("Refitting", fit.sampling.progress) as report:
        for done, rows in enumerate(held_out, 1):
            try:
                without = refit(fit, np.setdiff1d(np.arange(len(elpd)), rows))
                # A seed for each set, so that the Monte Carlo errors of their new levels do not add up.
                prediction = prepare(without, design.data.iloc[rows], allow_new_levels=True, seed=seed + done)
            except BermError as error:
                where = rows_named(design.kept[rows])
                raise type(error)(f"The model cannot predict {where} from the other rows. {error}") from error
            for part, log_lik in prediction.by_rows("log_lik"):
                elpd[rows[part]] = log_mean_exp(log_lik)
            report(done / len(held_out))
    return elpd


def _deal(order: Array, K: int, what: str) -> Array:
    """Deal items to `K` folds in that order, as cards are dealt."""
    check_count("K", K, 2)
    if len(order) < K:
        raise BermError(f"K is {K}, but there are only {len(order)} {what}.")
    return np.argsort(order) % K


def _levels(fit: Posterior, group: str) -> Array:
    design = fit.spec.design
    if not isinstance(group, str):
        raise BermError(f"group must be the name of a column, not {group!r}.")
    for term in fit.spec.of_kind(Groups):
        if term.grouping.name == group:  # which may be a combination, such as school:class
            return pd.factorize(term.codes)[0]
    return _numbered(fit, column(design.data, group).to_numpy(), f"'{group}'")


def _given(fit: Posterior, folds: Folds) -> Array:
    design = fit.spec.design
    if isinstance(folds, pd.Series):
        return design.origin.in_rows("folds", folds, design.kept).to_numpy(object)
    labels = np.asarray(folds, object)
    if labels.shape == (len(design.source),):
        return labels[design.kept]
    if labels.shape != design.kept.shape:
        raise BermError(f"folds needs one label for each of the {len(design.kept)} fitted rows, not {labels.size}.")
    return labels


def _numbered(fit: Posterior, labels: Array, what: str) -> Array:
    codes = pd.factorize(labels)[0]
    if (codes < 0).any():
        raise DataError(f"{what} is missing in {rows_named(fit.spec.design.kept[codes < 0])}.")
    return codes
