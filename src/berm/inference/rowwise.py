"""Predictions summarised row by row, without ever holding all their draws."""

import numpy as np
import pandas as pd

from berm.arrays import Array
from berm.design.predictors import category_dpars
from berm.errors import BermError, UnsupportedError
from berm.inference.estimates import Probs, describe
from berm.inference.predict import Kind, Prediction


def by_row(
    prediction: Prediction, kind: Kind, summary: bool, robust: bool, probs: Probs, residual: bool = False
) -> pd.DataFrame | Array:
    """A table with the index of the data, or the draws. A residual is the response less them.

    Where the draws have a third axis, the columns are (its label, statistic).
    """
    y = known_responses(prediction, "Residuals") if residual else None
    if not summary:
        return prediction.whole(kind) if y is None else y - prediction.whole(kind)
    index = prediction.rows.index
    return pd.concat(
        _table(prediction, kind, draws if y is None else y[rows] - draws, index[rows], robust, probs)
        for rows, draws in prediction.by_rows(kind)
    )


def known_responses(prediction: Prediction, purpose: str) -> Array:
    """The responses as numbers to subtract predictions from; NaN where they are censored."""
    if (family := prediction.fit.spec.family).has_categories:
        raise UnsupportedError(
            f"{purpose} cannot be computed for the family {family.name}, whose categories are not numbers. "
            'Use pp_check(fit, "bars") or loo().'
        )
    if prediction.dpar:
        raise BermError(f"{purpose} cannot be computed for a parameter, so leave out dpar= and nlpar=.")
    return np.where(prediction.censored, np.nan, prediction.y.T).T


def _table(
    prediction: Prediction, kind: Kind, draws: Array, index: pd.Index, robust: bool, probs: Probs
) -> pd.DataFrame:
    responses = [prediction.fit.spec.design.responses[r] for r in prediction.responses]
    shares = [f"P(Y = {category})" for category in responses[0].categories]
    if kind == "predict" and prediction.fit.spec.family.has_categories:
        prediction.one_response("A table of category probabilities")
        values = zip(shares, responses[0].values, strict=True)
        return pd.DataFrame({name: (draws == value).mean(axis=0) for name, value in values}, index)
    if draws.ndim == 2:
        return describe(draws, index, robust, probs)
    if len(responses) > 1:
        labels = [response.name for response in responses]
    else:
        labels = shares if kind == "epred" and not prediction.dpar else category_dpars(responses[0])
    return pd.concat({name: describe(draws[..., k], index, robust, probs) for k, name in enumerate(labels)}, axis=1)
