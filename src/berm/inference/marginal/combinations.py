"""Linear combinations of the population-level coefficients: their draws, and whether they can be estimated."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from berm.arrays import Array
from berm.design.replay import population_matrix
from berm.errors import BermError
from berm.formula.syntax import Name, Number
from berm.inference.hypotheses.claims import Claim, Comparison
from berm.inference.hypotheses.table import Outcome, assess
from berm.inference.hypotheses.verdict import Verdict
from berm.inference.hypotheses.vocabulary import coefficient_weights
from berm.model.posterior import Posterior

NOT_ESTIMABLE = "Not estimable: this rests on an empty cell or on collinear predictors, so only the prior speaks to it."
_ROUNDING = 1e-13


@dataclass(frozen=True, eq=False)
class Combinations:
    """Rows of weights on `spec.coefficients`."""

    raw: Array  # (rows, coefficients)
    sizes: Array  # of the terms that were added up to give each weight, which bound its rounding error
    undefined: Array  # (rows,) whether it involves an average over no cells

    @property
    def weights(self) -> Array:
        """Without rounding error, which would tie a contrast to priors that it does not rest on."""
        return np.where(np.abs(self.raw) > _ROUNDING * self.sizes, self.raw, 0)

    def combined(self, rows: Array, factors: Array) -> "Combinations":
        """New row i is the sum over j of `factors[i, j]` times row `rows[i, j]`."""
        return Combinations(
            np.einsum("ij,ijk->ik", factors, self.raw[rows]),
            np.einsum("ij,ijk->ik", np.abs(factors), self.sizes[rows]),
            (self.undefined[rows] & (factors != 0)).any(axis=1) | ~factors.any(axis=1),
        )


def predictions(fit: Posterior, frame: pd.DataFrame) -> Combinations:
    """The population-level linear predictor of each row."""
    x, to_parameters = population_matrix(fit.spec.design, frame).to_numpy(), _to_parameters(fit)
    sizes = (np.abs(x) + _fitted(fit)[0]) @ np.abs(to_parameters)
    return Combinations(x @ to_parameters, sizes, np.zeros(len(x), bool))


def estimable(fit: Posterior, rows: Combinations) -> Array:
    """Which rows are combinations of the fitted ones, so that the data bear on all of them."""
    if fit.spec.prior_only:
        return ~rows.undefined
    _, norms, unseen = _fitted(fit)
    scaled = rows.weights / norms
    return ~rows.undefined & (np.linalg.norm(scaled @ unseen.T, axis=1) <= 1e-7 * np.linalg.norm(scaled, axis=1))


def draws(fit: Posterior, rows: Combinations) -> Array:
    """(draws, rows), NaN where not estimable."""
    parameters = np.column_stack([fit.draws.parameters[name].ravel() for name in fit.spec.coefficients])
    return np.where(estimable(fit, rows), parameters @ rows.weights.T, np.nan)


def against_zero(fit: Posterior, rows: Combinations, names: list[str], error: float) -> list[Outcome]:
    outcomes = []
    for name, row, is_estimable in zip(names, rows.weights, estimable(fit, rows), strict=True):
        weights = {key: float(w) for key, w in zip(fit.spec.coefficients, row, strict=True) if w}
        claim = Claim("H0", (Comparison(Name("row"), "=", Number(0)),), {"row": weights})  # type: ignore[dict-item]
        note = "The model itself fixes this, so there is nothing to test." if is_estimable else NOT_ESTIMABLE
        if is_estimable and weights:
            try:
                outcomes.append(assess(fit, name, None, claim, error))
                continue
            except BermError as cause:  # bounds or constants rule zero out; the other rows still deserve theirs
                note = f"There is no Bayes factor: {cause}"
        outcomes.append(Outcome(name, None, claim, np.empty(0), Verdict(note=note)))
    return outcomes


def _to_parameters(fit: Posterior) -> Array:
    """(design columns, coefficients)."""
    names = fit.spec.coefficients
    rows = [[weights.get(name, 0.0) for name in names] for weights in coefficient_weights(fit.spec).values()]
    return np.reshape(rows, (len(names), len(names)))


def _fitted(fit: Posterior) -> tuple[Array, Array, Array]:
    """Each column's typical size, each coefficient's scale, and the scaled directions that no fitted row sees."""
    if "row space" not in fit.cache:
        spec = fit.spec
        x = population_matrix(spec.design, spec.design.data).to_numpy()
        typical, to_parameters = np.abs(x).mean(axis=0), _to_parameters(fit)
        seen = x @ to_parameters
        seen[np.abs(seen) <= _ROUNDING * typical] = 0  # or a constant column would be scaled up from its rounding error
        norms = np.linalg.norm(seen, axis=0)
        norms[norms == 0] = 1
        fixed = np.diag([float(spec.distributions[name].is_constant) for name in spec.coefficients])
        _, spreads, directions = np.linalg.svd(np.linalg.qr(np.vstack([seen / norms, fixed]), mode="r"))
        fit.cache["row space"] = typical, norms, directions[spreads < 1e-10]
    return fit.cache["row space"]
