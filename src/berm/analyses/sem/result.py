"""The Bayesian fit that `sem`, `cfa` and `growth` return."""

from functools import cached_property

import numpy as np
import pandas as pd

from berm.analyses.sem.posterior import SemPosterior
from berm.analyses.sem.solution import row_labels


class SemFit(SemPosterior):
    @cached_property
    def parameters(self) -> pd.DataFrame:
        """Posterior means, sds and central 95% intervals."""
        est, std_all = self.solution["est"], self.solution["std_all"]
        table = row_labels(self.ram.structure).assign(est=est.mean(axis=0), se=(est - est[0]).std(axis=0, ddof=1))
        table[["ci_lower", "ci_upper"]] = np.quantile(est, [0.025, 0.975], axis=0).T
        table = table.assign(std_lv=self.solution["std_lv"].mean(axis=0), std_all=std_all.mean(axis=0))
        table[["std_all_lower", "std_all_upper"]] = np.quantile(std_all, [0.025, 0.975], axis=0).T
        return table
