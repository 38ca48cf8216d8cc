"""What all predictive checks share: the data, their replications, and the scale on which both are drawn."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from berm.arrays import Array
from berm.inference.predict import Prediction
from berm.model.posterior import Posterior


@dataclass(frozen=True, eq=False)
class Check:
    fit: Posterior
    prediction: Prediction

    @property
    def response(self) -> str:
        return str(self.fit.spec.design.formula.response)

    @property
    def source(self) -> str:
        return "Prior predictive" if self.fit.spec.prior_only else "Posterior predictive"

    @property
    def ndraws(self) -> int:
        return len(self.prediction.draw_ids)

    @property
    def is_positive(self) -> bool:
        family = self.fit.spec.family
        return not (family.is_discrete or family.in_support(np.array(-1.0)))

    def replications(self) -> Iterator[Array]:
        """Simulated data sets, (some draws, rows) at a time."""
        return self.prediction.by_draws("predict")

    def needs_log(self, simulated: Array) -> bool:
        """Whether a positive response spans orders of magnitude, as it does under wide priors."""
        if not self.is_positive or (simulated < 0).any() or np.isnan(simulated).all():
            return False
        low, high = np.nanquantile(simulated, [0.05, 0.95], method="nearest")
        return bool(high / 1000 > low > 0 or high == np.inf)

    def scaled(self, label: str, observed: Array, simulated: Array) -> tuple[str, Array, Array]:
        """The three as they are, or on the log scale where that is needed."""
        if self.needs_log(simulated) and (observed > 0).all():
            return f"log10 of {label}", log10(observed), log10(simulated)
        return label, observed, simulated


def log10(values: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.log10(values)
