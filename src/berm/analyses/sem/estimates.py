"""The estimates by maximum likelihood, with their standard errors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from berm.analyses.sem.ram import Ram
from berm.analyses.sem.solution import row_labels, solution
from berm.arrays import Array
from berm.differences import changes

_Z = float(special.ndtri(0.975))


@dataclass(frozen=True, eq=False, repr=False)
class MLEstimates:
    ram: Ram
    estimator: str
    theta: Array  # the free parameters, in the order of `Structure.free`
    covariance: Array  # of `theta`
    fit_measures: dict[str, float]
    heywood: list[str]

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """Estimates with Wald tests and 95% intervals. Derived values have errors by the delta method."""
        steps = 1e-4 * np.sqrt(np.diag(self.covariance))

        def on_all_scales(theta: Array) -> Array:
            scales = solution(self.ram, theta)
            return np.hstack([scales[name] for name in ("est", "std_lv", "std_all")])

        values, change = changes(on_all_scales, self.theta, np.diag(steps))
        slopes = np.where(np.abs(change) < 5e-15 * np.abs(values), 0, change) / steps[:, None]  # less is rounding
        errors = np.sqrt(np.maximum(np.sum(slopes * (self.covariance @ slopes), axis=0), 0))
        (est, std_lv, std_all), (se, _, std_se) = np.split(values, 3), np.split(errors, 3)
        z = est / np.where(se > 0, se, np.nan)
        columns = {"est": est, "se": se, "z": z, "pvalue": 2 * special.ndtr(-np.abs(z))}
        columns |= {"ci_lower": est - _Z * se, "ci_upper": est + _Z * se, "std_lv": std_lv}
        columns |= {"std_all": std_all, "std_all_lower": std_all - _Z * std_se, "std_all_upper": std_all + _Z * std_se}
        return row_labels(self.ram.structure).join(pd.DataFrame(columns))
