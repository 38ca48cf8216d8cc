"""The share of variance that a model explains."""

from typing import Any

import numpy as np
import pandas as pd

from berm.design.data import Data
from berm.errors import DataError
from berm.inference.estimates import PROBS, Probs, describe
from berm.inference.predict import ReFormula, prepare
from berm.model.posterior import Posterior


def bayes_R2(
    fit: Posterior,
    summary: bool = True,
    robust: bool = False,
    probs: Probs = PROBS,
    *,
    newdata: Data | None = None,
    re_formula: ReFormula = None,
    **options: Any,
) -> pd.DataFrame:
    """In each draw, the variance of the expected responses over itself plus that of the residuals.

    `re_formula="NA"` counts only the population-level terms as explained. `summary=False` gives the draws. The
    other arguments are those of `posterior_linpred`.
    """
    prediction = prepare(fit, newdata, re_formula, **options)
    y = prediction.y
    if np.ptp(y) == 0:
        raise DataError("The response has one value in these rows, so there is no variance to explain.")
    parts = [(epred.var(axis=1), (y - epred).var(axis=1)) for epred in prediction.by_draws("epred")]
    explained, residual = np.hstack(parts)
    draws = (explained / (explained + residual))[:, None]
    return describe(draws, ["R2"], robust, probs) if summary else pd.DataFrame(draws, columns=["R2"])
