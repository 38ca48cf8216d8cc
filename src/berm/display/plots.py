"""The public plots. Each imports its module when called, since matplotlib is slow to load.

All return a matplotlib figure without showing it; keep it with `figure.savefig(path)`.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from berm.arrays import Array
from berm.errors import PriorError
from berm.inference.draws import Variables
from berm.model.posterior import Posterior
from berm.priors.prior import Priors, as_priors

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def mcmc_plot(
    fit: Posterior,
    type: str = "dens",
    variable: Variables = None,
    regex: bool = False,
    *,
    threshold: float | None = None,
) -> "Figure":
    """One panel a variable, by default for those of the summary.

    `type` is "dens" (with the mean and the 95% interval), "ecdf" or "trace". On an ECDF, `threshold` marks a value and
    shows the probability of lying below it.
    """
    from berm.display import mcmc

    return mcmc.mcmc_plot(fit, type, variable, regex, threshold)


def pp_check(
    fit: Posterior,
    type: str = "dens_overlay",
    ndraws: int | None = None,
    *,
    stat: str | Callable[[Array], float] | None = None,
    group: str | None = None,
    seed: int | None = None,
) -> "Figure":
    """Compare the data with data sets simulated from the posterior, or from the prior under `sample_prior="only"`.

    "dens_overlay" draws their densities, by default for 10 draws. "stat" draws the distribution of `stat` over all
    draws, and "stat_grouped" does so for each level of the column `group`. `stat` is "mean" (the default),
    "median", "sd", "var", "min", "max" or a function from one data set's responses to a number.
    """
    from berm.display import ppc

    return ppc.pp_check(fit, type, stat, group, ndraws, seed)


def forest(fit: Posterior, *, prob: float = 0.95, sort: bool = True, xlabel: str | None = None) -> "Figure":
    """The forest plot of `y | se(s) ~ 1 + (1 | study)`: each study's observed and shrunken effect, and the pooled one.

    Studies are in the order of their posterior means, or with `sort=False` in that of their levels.
    """
    from berm.display import forest

    return forest.forest(fit, prob, sort, xlabel)


def plot_prior(prior: Priors) -> "Figure":
    """The density of one prior or several, within their bounds."""
    from berm.display.evidence_plots import plot_priors

    if not (priors := as_priors(prior)):
        raise PriorError("Give at least one prior to plot.")
    return plot_priors(priors)
