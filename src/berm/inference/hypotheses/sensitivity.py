"""How a hypothesis's estimate and Bayes factor change with the width of a prior."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from berm.arrays import Array
from berm.errors import BermError, PriorError, as_numbers, choose
from berm.inference.evidence import integrator, target_error
from berm.inference.hypotheses.claims import Claim
from berm.inference.hypotheses.table import Outcome, judge, tabulate
from berm.inference.hypotheses.verdict import prior_bearers, prior_obstacle
from berm.model.base import Spec
from berm.model.posterior import Sampled

_DRAWS = 4000


def read_widths(widths: Sequence[float] | None, default: Array) -> list[float]:
    """The widths of a robustness curve, in order."""
    grid = default if widths is None else as_numbers("widths", widths)
    if grid.ndim != 1 or not (grid.size and np.isfinite(grid).all() and (grid > 0).all()):
        raise BermError(f"widths must be positive numbers, not {widths!r}.")
    return [float(width) for width in np.unique(grid)]


def varied_priors(spec: Spec, claim: Claim, vary: str | Sequence[str] | None) -> list[str]:
    names = prior_bearers(spec, claim.parameters) if vary is None else [vary] if isinstance(vary, str) else list(vary)
    if not names:
        raise BermError("vary needs the name of at least one parameter.")
    for name in names:
        if name in spec.cors:
            raise PriorError(
                "An LKJ prior has no width to vary. Refit with another eta, or name another prior in vary=."
            )
        choose("parameter to vary", name, spec.distributions)
    if note := prior_obstacle(spec, [*names, *claim.parameters]):
        raise PriorError(note)
    return names


def across_widths(
    fit: Sampled, name: str, claim: Claim, varied: Sequence[str], widths: Sequence[float] | None, error: float | None
) -> pd.DataFrame:
    """A row of the hypothesis table for each width of the first varied prior; any others stretch with it."""
    fit.check_one_data_set("prior_sensitivity()")
    error = target_error(fit, error)
    if fit.spec.prior_only:
        raise BermError('A fit with sample_prior="only" has seen no data, so it has no Bayes factor.')
    current = fit.spec.distributions[varied[0]].width
    rows, integrals = [], None
    rng = fit.rng("sensitivity")
    for width in read_widths(widths, current * np.geomspace(0.1, 10, 21))[::-1]:
        spec = _stretched(fit.spec, varied, width / current)
        integrals = type(integrator(fit))(spec, fit.sampling.seed, fit.sampling.progress, integrals, fit.sampling.cores)
        draws = integrals.resampled(claim.parameters, _DRAWS, rng)
        samples = np.full(_DRAWS, np.nan) if claim.quantity is None else claim.value(claim.quantity, draws).ravel()
        outcome = Outcome(name, None, claim, samples, judge(integrals, claim, draws, error))
        rows.append(tabulate(spec, [outcome], 0.05, False).assign(Width=width))
    return pd.concat(rows[::-1]).set_index("Width").reset_index()


def _stretched(spec: Spec, names: Sequence[str], factor: float) -> Spec:
    rows = {}
    for name in names:
        row, prior = spec.prior_rows[name], spec.distributions[name]
        wider = prior.stretched(factor)
        if prior.name == "uniform":  # bounds that only repeat its ends move with them
            ends = zip((row.lb, row.ub), prior.parameters, wider.parameters, strict=True)
            lb, ub = (new if bound == old else bound for bound, old, new in ends)
            row = replace(row, lb=lb, ub=ub)
        rows[row.target] = replace(row, text=str(wider))
    return replace(spec, priors=spec.priors.overridden(rows.values()))  # type: ignore[type-var]
