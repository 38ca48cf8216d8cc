"""Predictions summarised row by row, without ever holding all their draws."""

import pandas as pd

from berm.arrays import Array
from berm.inference.estimates import Probs, describe
from berm.inference.predict import Kind, Prediction


def by_row(
    prediction: Prediction, kind: Kind, summary: bool, robust: bool, probs: Probs, residual: bool = False
) -> pd.DataFrame | Array:
    """A table indexed by each row's position in the data, or the draws. A residual is the response less them."""
    if not summary:
        return prediction.y - prediction.whole(kind) if residual else prediction.whole(kind)
    return pd.concat(
        describe(prediction.y[rows] - draws if residual else draws, prediction.data.index[rows], robust, probs)
        for rows, draws in prediction.by_rows(kind)
    )
