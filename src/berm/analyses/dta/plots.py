"""The public plots of diagnostic accuracy. Each imports its module when called, since matplotlib is slow to load."""

from typing import TYPE_CHECKING

from berm.analyses.dta.result import DiagnosticAccuracy
from berm.analyses.dta.sroc_groups import GroupLabels, check_result, conditions, groups_of
from berm.inference.estimates import central_interval

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def sroc(
    result: DiagnosticAccuracy,
    *,
    group: GroupLabels = None,
    prob: float = 0.95,
    prediction: bool = True,
    moses: bool = False,
    extrapolate: bool = False,
) -> "Figure":
    """The studies in ROC space, with each test's summary point, summary curve, and credible and prediction regions.

    The credible region holds the summary point with probability `prob`, and the prediction region the true accuracy of
    a new study. Curves span the observed false positive rates, or with `extrapolate=True` all of them. `moses=True`
    adds the Moses-Littenberg curve. `group` picks some of the result's groups.
    """
    from berm.analyses.dta.sroc_plot import plot_sroc

    check_result(result, "sroc")
    central_interval(prob)
    return plot_sroc(groups_of(result, group), conditions(result), prob, prediction, moses, extrapolate)


def paired_forest(result: DiagnosticAccuracy, *, prob: float = 0.95, sort: bool = True) -> "Figure":
    """Each study's sensitivity and specificity with exact binomial intervals, then the pooled and predicted ones.

    Within a test, studies are in the order of their sensitivity, or with `sort=False` in that of the data.
    """
    from berm.analyses.dta.plots_forest import plot_forests

    return plot_forests(groups_of(result), conditions(result), prob, sort)
