"""Prior and posterior predictive checks: which one is asked for, and those that draw whole data sets."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from berm.arrays import Array
from berm.design.data import Data
from berm.display.plots import ppc_rows, ppc_stats, style
from berm.display.plots.density import EVERYWHERE, Interval, bulk, density, window
from berm.display.plots.marks import histogram, label_x
from berm.display.plots.ppc_check import Check, log10
from berm.display.plots.statistic import Stat
from berm.errors import BermError, UnsupportedError, choose
from berm.inference.predict import ReFormula, prepare
from berm.model.posterior import Posterior

_OF_DATA_SETS = ("dens_overlay", "ecdf_overlay", "hist")
_OF_STATISTICS = ("stat", "stat_grouped", "stat_2d")
_OF_COUNTS = ("bars", "bars_grouped")
_DATA_SETS = 10  # brms's default
_MOST_HISTOGRAMS = 35
_STEPS = 1000  # of an ECDF; finer ones cannot be seen


def pp_check(
    fit: Posterior,
    type: str | None,
    ndraws: int | None,
    stat: Stat | Sequence[Stat] | None,
    group: str | None,
    x: str | None,
    newdata: Data | None,
    re_formula: ReFormula,
    allow_new_levels: bool,
    seed: int | None,
    resp: str | None,
) -> Figure:
    family = fit.spec.family
    if type is None:
        type = "dens_overlay" if family.response in ("real", "count") else "bars"
    choose("type", type, (*_OF_DATA_SETS, *_OF_STATISTICS, "intervals", "scatter_avg", *_OF_COUNTS, "loo_pit"))
    if (group is None) == type.endswith("_grouped"):
        raise BermError('type="stat_grouped" needs group=, as does "bars_grouped", and no other type takes it.')
    own_stats = all(map(callable, stat if isinstance(stat, list | tuple) else [stat]))
    if family.response == "categorical" and type not in (*_OF_COUNTS, "loo_pit") and not own_stats:
        raise UnsupportedError(
            f'type="{type}" would treat unordered categories as numbers. Use "bars", or a function as stat=.'
        )
    if stat is not None and type not in _OF_STATISTICS:
        raise BermError('stat= belongs to type="stat", "stat_grouped" or "stat_2d".')
    if x is not None and type != "intervals":
        raise BermError('x= belongs to type="intervals".')
    if type == "loo_pit":
        if any(option is not None for option in (ndraws, newdata, re_formula)):
            raise BermError('type="loo_pit" uses the whole fit, so it takes no ndraws=, newdata= or re_formula=.')
        return ppc_rows.calibration(fit, resp)

    if ndraws is None and type in _OF_DATA_SETS:
        ndraws = min(_DATA_SETS, fit.ndraws)
    check = Check(fit, prepare(fit, newdata, re_formula, allow_new_levels, ndraws, seed, resp))
    check.prediction.one_response("pp_check")
    plots: dict[str, Callable[[], Figure]] = {
        "dens_overlay": lambda: _overlay(check, cumulative=False),
        "ecdf_overlay": lambda: _overlay(check, cumulative=True),
        "hist": lambda: _histograms(check),
        "stat": lambda: ppc_stats.one_stat(check, stat, None),
        "stat_grouped": lambda: ppc_stats.one_stat(check, stat, group),
        "stat_2d": lambda: ppc_stats.two_stats(check, stat),
        "bars": lambda: ppc_stats.bars(check, None),
        "bars_grouped": lambda: ppc_stats.bars(check, group),
        "intervals": lambda: ppc_rows.intervals(check, x),
        "scatter_avg": lambda: ppc_rows.scatter(check),
    }
    return plots[type]()


def _on_one_axis(check: Check) -> tuple[str, Array, Iterator[Array], Array, Interval]:
    """The axis's label, the data, each simulated data set, a sample of all those, and the axis's limits."""
    y = check.y
    # The axis must be known before anything is drawn, so a first pass keeps a sample of every data set.
    rows = check.fit.rng("axis").permutation(len(y))[:500]
    sample = np.vstack([part[:, rows] for part in check.replications()]).ravel()
    label, y, sample = check.scaled(check.response, y, sample)
    parts = check.replications() if label == check.response else map(log10, check.replications())
    limits = window((y.min(), y.max()), bulk(sample))  # an observed outlier is what the check is for
    return label, y, (response for part in parts for response in part), sample, limits


def _ecdf(values: Array, limits: Interval) -> tuple[Array, Array]:
    ranks = np.unique(np.linspace(0, len(values) - 1, _STEPS).round().astype(int))
    reach = limits[1] - limits[0]
    steps = np.clip(np.sort(values)[ranks], limits[0] - reach, limits[1] + reach)
    return np.r_[limits[0] - reach, steps, limits[1] + reach], np.r_[0, (ranks + 1) / len(values), 1]


def _overlay(check: Check, cumulative: bool) -> Figure:
    label, y, simulated, sample, limits = _on_one_axis(check)
    support = check.support if label == check.response else EVERYWHERE
    figure, (axes,) = style.panels(1, 1, 5.2, 3.1)

    def curve(response: Array, colour: str, linewidth: float, alpha: float) -> float:
        x, height = _ecdf(response, limits) if cumulative else density(response, limits, support)
        drawstyle = "steps-post" if cumulative else "default"
        axes.plot(x, height, color=colour, linewidth=linewidth, alpha=alpha, drawstyle=drawstyle)
        return float(height.max(initial=0))

    alpha = float(np.clip(4 / np.sqrt(check.ndraws), 0.1, 0.9))
    peaks = [curve(response, style.MODEL_MID, 0.7, alpha) for response in simulated]
    # One very narrow data set must not flatten all the others.
    top = max(curve(y, style.INK, 1.8, 1), min(max(peaks), 1.5 * float(np.quantile(peaks, 0.9))))
    if cumulative:
        axes.set_ylim(-0.03, 1.03)
        axes.set_ylabel("Cumulative proportion", **style.text())
    else:
        axes.set_ylim(0, 1.05 * top or 1)
        style.hide_y(axes)
    label_x(axes, label, 4.6, sample, limits)
    style.legend(figure, {check.observed: style.key(style.INK), _source(check): style.key(style.MODEL_MID)})
    return figure


def _histograms(check: Check) -> Figure:
    if check.ndraws > _MOST_HISTOGRAMS:
        raise BermError(f'type="hist" has a panel for each draw, so ndraws can be at most {_MOST_HISTOGRAMS}.')
    label, y, simulated, _, limits = _on_one_axis(check)
    figure, panels = style.panels(check.ndraws + 1, 4, 2.0, 1.6)
    for i, (axes, response) in enumerate(zip(panels, [y, *simulated], strict=True)):
        histogram(axes, response, limits, style.MODEL_LIGHT if i else style.OBSERVED_LIGHT)
        label_x(axes, label, 2.0, response, limits)
    observed, model = Patch(fc=style.OBSERVED_LIGHT, ec=style.INK), Patch(fc=style.MODEL_LIGHT, ec=style.MODEL)
    style.legend(figure, {f"{check.observed} (first)": observed, _source(check): model})
    return figure


def _source(check: Check) -> str:
    return f"{check.source} ({check.ndraws} draw{'s' * (check.ndraws > 1)})"
