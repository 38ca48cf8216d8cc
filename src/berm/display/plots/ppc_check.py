"""What all predictive checks share: the data, their replications, and the scale on which both are drawn."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from berm.arrays import Array
from berm.display.plots.density import EVERYWHERE, Interval
from berm.inference.predict import Prediction
from berm.model.posterior import Posterior


@dataclass(frozen=True, eq=False)
class Check:
    fit: Posterior
    prediction: Prediction

    @property
    def response(self) -> str:
        return str(self.prediction.one_response("pp_check").node)

    @cached_property
    def y(self) -> Array:
        """The data, with censored rows imputed: dropping them would cut a tail off the data but not off the model."""
        if self.fit.spec.prior_only or not self.prediction.censored.any():
            return self.prediction.one_response("pp_check").as_given(self.prediction.y)
        return self.prediction.first_draw("imputed")

    @property
    def observed(self) -> str:
        if not (count := int(self.prediction.censored.sum())):
            return "Observed"
        return f"Observed ({count} censored, {'at the bound' if self.fit.spec.prior_only else 'imputed'})"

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

    @property
    def support(self) -> Interval:
        """Where a density is reflected."""
        design, (low, high) = self.fit.spec.design, EVERYWHERE
        if self.is_positive:
            low, high = 0, np.inf if design.family.in_support(np.array(2.0)) else 1
        lb, ub = (
            self.prediction.rows.observed(k) if k in design.observed else v for k, v in (("lb", low), ("ub", high))
        )
        return max(low, float(np.min(lb))), min(high, float(np.max(ub)))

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
