"""Draws as tables and in ArviZ's layout."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from berm.arrays import Array
from berm.errors import BermError, suggest
from berm.model.posterior import Posterior

Variables = str | Sequence[str] | None


def select(variables: Mapping[str, Array], variable: Variables, regex: bool = False) -> dict[str, Array]:
    """The variables asked for by name or pattern. `r_subj` stands for all of `r_subj[...]`."""
    if variable is None:
        return dict(variables)
    chosen = {}
    for wanted in [variable] if isinstance(variable, str) else variable:
        try:
            pattern = re.compile(wanted if regex else rf"^{re.escape(wanted)}(\[.*)?$")
        except re.error as error:
            raise BermError(f"'{wanted}' is not a regular expression: {error}.") from None
        if not (found := {name: draws for name, draws in variables.items() if pattern.search(name)}):
            raise BermError(f"No variable matches '{wanted}'. {suggest(wanted, variables)}")
        chosen |= found
    return chosen


def draw_numbers(fit: Posterior) -> dict[str, Array]:
    chain, iteration = np.divmod(np.arange(fit.ndraws), fit.sampling.draws)
    return {".chain": chain + 1, ".iteration": iteration + 1, ".draw": np.arange(1, fit.ndraws + 1)}


def as_draws_df(fit: Posterior, variable: Variables = None, regex: bool = False) -> pd.DataFrame:
    """One row a draw and one column a variable, followed by `.chain`, `.iteration` and `.draw`."""
    chosen = select(fit.variables, variable, regex)
    return pd.DataFrame({name: draws.ravel() for name, draws in chosen.items()} | draw_numbers(fit))
