"""Linear combinations of the population-level coefficients: their draws, and whether they can be estimated."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from berm.arrays import Array
from berm.design.predictors import Predictor
from berm.design.replay import Rows
from berm.errors import BermError
from berm.formula.syntax import Name, Number
from berm.inference.frequencies import frequencies
from berm.inference.hypotheses.claims import Claim, Comparison
from berm.inference.hypotheses.table import Outcome, assess
from berm.inference.hypotheses.verdict import Verdict
from berm.model.posterior import Posterior
from berm.model.spec import ModelSpec
from berm.model.terms.base import Request
from berm.model.terms.monotonic import Monotonic

NOT_ESTIMABLE = "Not estimable: this rests on an empty cell or on collinear predictors, so only the prior speaks to it."
_MONOTONIC = "There is no Bayes factor, since a mo() term makes this a product of parameters."
_ROUNDING = 1e-13


@dataclass(frozen=True, eq=False)
class Combinations:
    """Rows of weights on a predictor's terms: its linear coefficients, 1 for its offsets, and each step of mo()."""

    predictor: Predictor
    raw: Array  # (rows, terms)
    sizes: Array  # of the terms that were added up to give each weight, which bound its rounding error
    undefined: Array  # (rows,) whether it involves an average over no cells

    @property
    def weights(self) -> Array:
        """Without rounding error, which would tie a contrast to priors that it does not rest on."""
        return np.where(np.abs(self.raw) > _ROUNDING * self.sizes, self.raw, 0)

    def combined(self, rows: Array, factors: Array) -> "Combinations":
        """New row i is the sum over j of `factors[i, j]` times row `rows[i, j]`."""
        return Combinations(
            self.predictor,
            np.einsum("ij,ijk->ik", factors, self.raw[rows]),
            np.einsum("ij,ijk->ik", np.abs(factors), self.sizes[rows]),
            (self.undefined[rows] & (factors != 0)).any(axis=1) | ~factors.any(axis=1),
        )


def predictions(fit: Posterior, predictor: Predictor, frame: pd.DataFrame, centred: bool = False) -> Combinations:
    """The population-level linear predictor of each row.

    An ordinal model's is brms's, which is zero at zero predictors, unless `centred`.
    """
    design, columns = fit.spec.design, predictor.linear_columns
    rows, (typical, centres, _, _) = Rows(design, frame), _fitted(fit, predictor)
    x = rows.columns_of(predictor)
    linear = x[:, [i - predictor.start for i in columns]]
    others = [sum((rows.observed(offset) for offset in predictor.side.offsets), np.zeros(len(x)))]
    for term, steps in _steps(fit.spec, predictor):
        term = term.on(Request(rows))
        others.append(term.column * np.all([taken > k for taken, k in zip(term.steps, steps, strict=True)], axis=0))
    raw = np.column_stack([linear - centres * (centred or not predictor.has_thresholds), *others])
    sizes = np.column_stack([np.abs(linear) + typical + 2 * np.abs(centres), *np.abs(others)])
    return Combinations(predictor, raw, sizes, np.zeros(len(x), bool))


def estimable(fit: Posterior, rows: Combinations) -> Array:
    """Which rows are combinations of the fitted ones, so that the data bear on all of them."""
    if fit.spec.prior_only:
        return ~rows.undefined
    _, _, norms, unseen = _fitted(fit, rows.predictor)
    scaled = rows.weights[:, : len(norms)] / norms
    return ~rows.undefined & (np.linalg.norm(scaled @ unseen.T, axis=1) <= 1e-7 * np.linalg.norm(scaled, axis=1))


def draws(fit: Posterior, rows: Combinations) -> Array:
    """(draws, rows), NaN where not estimable."""
    spec, parameters = fit.spec, fit.parameters
    terms = [parameters[spec.coefficients[i]].ravel() for i in rows.predictor.linear_columns] + [np.ones(fit.ndraws)]
    for term, steps in _steps(spec, rows.predictor):
        shares = (len(names) * parameters[names[k]] for names, k in zip(term.shares.values(), steps, strict=True))
        terms.append(np.ravel(parameters[term.name] * math.prod(shares)))
    return np.where(estimable(fit, rows), np.column_stack(terms) @ rows.weights.T, np.nan)


def against_zero(fit: Posterior, rows: Combinations, names: list[str], error: float) -> list[Outcome]:
    outcomes, coefficients = [], [fit.spec.coefficients[i] for i in rows.predictor.linear_columns]
    for name, row, is_estimable in zip(names, rows.weights, estimable(fit, rows), strict=True):
        weights = {key: float(w) for key, w in zip(coefficients, row, strict=False) if w}
        offset, *monotonic = row[len(coefficients) :]
        null = Comparison(Name("row"), "=", Number(float(0 - offset)))
        claim = Claim("H0", (null,), {"row": weights})  # type: ignore[dict-item]
        note = "The model itself fixes this, so there is nothing to test." if is_estimable else NOT_ESTIMABLE
        if is_estimable and any(monotonic):
            note = _MONOTONIC
        elif is_estimable and weights:
            try:
                outcomes.append(assess(fit, name, None, claim, error))
                continue
            except BermError as cause:  # bounds or constants rule zero out; the other rows still deserve theirs
                note = f"There is no Bayes factor: {cause}"
        outcomes.append(Outcome(name, None, claim, np.empty(0), Verdict(note=note)))
    return outcomes


def _steps(spec: ModelSpec, predictor: Predictor) -> list[tuple[Monotonic, tuple[int, ...]]]:
    """Each column under mo(), with each choice of one step from each of its mo() terms."""
    terms = [term for term in spec.of_kind(Monotonic) if term.predictor is predictor]
    return [(term, steps) for term in terms for steps in product(*map(range, term.step_counts))]


def _fitted(fit: Posterior, predictor: Predictor) -> tuple[Array, Array, Array, Array]:
    """Each column's typical size and centre, each coefficient's scale, and the scaled directions that no row sees."""
    if (key := ("row space", predictor.prefix)) not in fit.cache:
        spec, columns = fit.spec, predictor.linear_columns
        x, centres = spec.design.x[np.ix_(frequencies(spec.design) > 0, columns)], spec.design.centres[columns]
        if predictor.has_thresholds and len(x) < len(spec.design.x):  # thresholds take up what these rows share
            centres = x.mean(axis=0)
        typical, seen = np.abs(x).mean(axis=0), x - centres
        seen[np.abs(seen) <= _ROUNDING * typical] = 0  # or a constant column would be scaled up from its rounding error
        norms = np.linalg.norm(seen, axis=0)
        norms[norms == 0] = 1
        fixed = np.diag([float(spec.distributions[spec.coefficients[i]].is_constant) for i in columns])
        _, spreads, directions = np.linalg.svd(np.linalg.qr(np.vstack([seen / norms, fixed]), mode="r"))
        fit.cache[key] = typical, centres, norms, directions[spreads < 1e-10]
    return fit.cache[key]
