"""Indices of an effect's existence and size that need no Bayes factor."""

import numpy as np
import pandas as pd

from berm.errors import BermError
from berm.inference.draws import Variables, select
from berm.inference.estimates import central_interval
from berm.model.posterior import Posterior


def _draws(fit: Posterior, variable: Variables, regex: bool) -> pd.DataFrame:
    chosen = select(fit.variables, variable, regex) if variable else select(fit.scalars, "^b_", True)
    return pd.DataFrame({name: draws.ravel() for name, draws in chosen.items()})


def p_direction(fit: Posterior, variable: Variables = None, regex: bool = False, null: float = 0) -> pd.DataFrame:
    """The share of draws on each coefficient's more probable side of `null`."""
    draws = _draws(fit, variable, regex)
    above, below = (draws > null).mean(), (draws < null).mean()
    return pd.DataFrame({"pd": np.maximum(above, below), "Direction": np.where(above >= below, "positive", "negative")})


def rope(
    fit: Posterior,
    variable: Variables = None,
    regex: bool = False,
    range: tuple[float, float] | None = None,
    ci: float = 0.95,
) -> pd.DataFrame:
    """The share of each coefficient's central `ci` interval inside a region of practical equivalence.

    `range` defaults to a tenth of the response's sd either side of zero, on the scale of the linear predictor, and
    `ci=1` uses the whole posterior.
    """
    if range is None:
        half = 0.1 * float(np.std(fit.spec.family.to_normal(fit.spec.design.y), ddof=1))
        range = (-half, half)
    if np.shape(range) != (2,) or not range[0] < range[1]:
        raise BermError(f"range must be a lower and a higher number, not {range!r}.")
    draws = _draws(fit, variable, regex)
    low, high = draws.quantile([0, 1] if ci == 1 else list(central_interval(ci))).to_numpy()
    credible = (draws >= low) & (draws <= high)
    share = (credible & (draws >= range[0]) & (draws <= range[1])).sum() / credible.sum()
    return pd.DataFrame({"CI": ci, "ROPE_low": range[0], "ROPE_high": range[1], "ROPE_Percentage": share})
