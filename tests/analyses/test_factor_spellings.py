"""The analyses that read factors without a formula refuse look-alike levels, as `brm` does."""

import pytest

from berm import DataError, anova_bf, dta

LEVELS = ["CT", "MRI", "ct", "MRI", "CT", "ct"]


def test_an_anova_refuses_levels_that_differ_only_in_case():
    with pytest.raises(DataError, match="differ only in case"):
        anova_bf({"y": [1.0, 2, 4, 3, 6, 5], "scan": LEVELS}, "y", between="scan")


@pytest.mark.parametrize("role", ["test", "covariates"])
def test_a_diagnostic_review_refuses_them(role):
    counts = {"TP": [9, 8, 7, 9, 6, 8], "FP": [1, 2, 3, 1, 2, 2], "FN": [2, 1, 3, 1, 2, 3], "TN": [9, 7, 8, 6, 9, 7]}
    with pytest.raises(DataError, match="differ only in case"):
        dta(counts | {"scan": LEVELS}, study=None, **{role: "scan"})
