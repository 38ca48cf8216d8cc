"""The public plots. Each imports its module when called, since matplotlib is slow to load.

All return a matplotlib figure without showing it; keep it with `figure.savefig(path)`.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from berm.design.data import Data
from berm.display.plots.statistic import Stat
from berm.errors import PriorError
from berm.inference.draws import Variables
from berm.inference.predict import ReFormula
from berm.model.kinds import takes
from berm.model.posterior import Posterior, Sampled
from berm.priors.prior import Priors, as_priors

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@takes(Sampled)
def mcmc_plot(
    fit: Sampled,
    type: str = "intervals",
    variable: Variables = None,
    regex: bool = False,
    *,
    prob: float | None = None,
    prob_outer: float | None = None,
    threshold: float | None = None,
) -> "Figure":
    """The draws of some variables, by default those of the summary.

    "intervals" and "areas" share one axis, and show medians with central `prob` (0.5) and `prob_outer` (0.9) intervals.
    "dens" (with the mean and the 95% interval), "hist", "ecdf" and "trace" have one panel a variable. "pairs" plots
    each against each. On an ECDF, `threshold` marks a value and shows the probability of lying below it.
    """
    from berm.display.plots import mcmc

    return mcmc.mcmc_plot(fit, type, variable, regex, threshold, prob, prob_outer)


@takes(Posterior)
def pp_check(
    fit: Posterior,
    type: str | None = None,
    ndraws: int | None = None,
    *,
    stat: Stat | Sequence[Stat] | None = None,
    group: str | None = None,
    x: str | None = None,
    newdata: Data | None = None,
    re_formula: ReFormula = None,
    allow_new_levels: bool = False,
    seed: int | None = None,
    resp: str | None = None,
) -> "Figure":
    """Compare the data with data sets simulated from the posterior, or from the prior under `sample_prior="only"`.

    "dens_overlay", "ecdf_overlay" and "hist" draw whole data sets, by default 10; the other types use all draws.
    "stat" draws the distribution of `stat`, "stat_grouped" does so for each level of the column `group`, and "stat_2d"
    for a pair of statistics. A statistic is "mean", "median", "sd", "var", "min", "max" or a function from one data
    set's responses to a number. "intervals" sets each row beside its predictive intervals, along the column `x` if
    given, and "scatter_avg" against its mean prediction. "bars" counts categories or whole numbers, and
    "bars_grouped" does so for each level of `group`. "loo_pit" shows the calibration of leave-one-out predictions.
    The default is "bars" for a binary, ordinal or categorical response, and otherwise "dens_overlay".

    `newdata` must hold the response, and `resp` picks one of several. Censored responses are imputed from the model.
    """
    from berm.display.plots import ppc

    return ppc.pp_check(fit, type, ndraws, stat, group, x, newdata, re_formula, allow_new_levels, seed, resp)


@takes(Posterior)
def plot_ranef(fit: Posterior, group: str | None = None, coef: Variables = None, *, sort: bool = True) -> "Figure":
    """Each level's deviation from the population, beside the estimate that its own rows would give without pooling.

    `group` defaults to the first grouping factor, and `coef` to all its coefficients. Levels are in the order of the
    first coefficient's means, or with `sort=False` in their own.
    """
    from berm.display.plots import shrinkage

    return shrinkage.plot_ranef(fit, group, coef, sort)


def plot_prior(prior: Priors) -> "Figure":
    """The density of one prior or several, within their bounds."""
    from berm.display.plots.evidence import plot_priors

    if not (priors := as_priors(prior)):
        raise PriorError("Give at least one prior to plot.")
    return plot_priors(priors)
