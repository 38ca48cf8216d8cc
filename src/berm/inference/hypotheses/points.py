"""Bayes factors against point nulls: prior over posterior density at the null, each by its own integral."""

import math

import numpy as np

from berm.errors import BermError
from berm.evidence.integrator import Integrals
from berm.inference.hypotheses.claims import Claim
from berm.inference.hypotheses.linear import as_intervals, as_points, extent, possible
from berm.inference.hypotheses.verdict import Verdict, prior_bearers, prior_obstacle
from berm.model.base import Spec
from berm.model.constraints import Constraint, Contradiction, Effect, simplify
from berm.model.spec import ModelSpec


def on_boundary(spec: Spec, row: Constraint) -> bool:
    return any(math.isclose(row.lower, end, rel_tol=1e-12) for end in extent(spec, row.weights))


def judge_point(integrator: Integrals, claim: Claim, error: float) -> Verdict:
    spec = integrator.spec
    stated, intervals = as_points(claim), as_intervals(spec, claim)
    if stated is None or intervals is None:
        return Verdict(
            note="A point null that is not linear has no unique Bayes factor (a / b = 1 and a = b give different "
            "ones). Write it as a linear equation."
        )
    try:
        rows, every = simplify(spec, stated), possible(spec, [*stated, *intervals])
    except Contradiction:
        raise BermError(f"'{claim.text}' can never hold: it contradicts itself or a constant() prior.") from None
    for row in rows:
        low, high = extent(spec, row.weights)
        if not (low <= row.lower <= high or on_boundary(spec, row)) or not math.isfinite(row.lower):
            raise BermError(f"'{claim.text}' lies outside the values that the priors allow, {low:g} to {high:g}.")
    if every is None:
        raise BermError(f"'{claim.text}' can never hold: it contradicts itself or the bounds of a prior.")
    if note := _obstacle(spec, rows) or prior_obstacle(spec, [key for row in every for key in row.weights]):
        return Verdict(note=note)
    prior = integrator.prior_mass(every, 0.3 * error)
    ratio = prior.over(integrator.posterior_mass(every, math.sqrt(max(error**2 - prior.error**2, error**2 / 2))))
    if not math.isfinite(ratio.log):
        return Verdict(note="The prior's density at the null is zero or infinite, so the Bayes factor is undefined.")
    return Verdict(ratio.log, ratio.error, -ratio.log)


def _obstacle(spec: Spec, rows: tuple[Constraint, ...]) -> str:
    if not rows:
        return "The model itself fixes this, so there is nothing to test."
    for row in rows:
        if len(row.weights) > 1 and on_boundary(spec, row):
            return "The null is a corner of the priors' support. State each parameter's value, joined by &."
        if isinstance(spec, ModelSpec) and len(row.weights) == 1:
            if spec.rescor and row.pivot in spec.rescor.names and on_boundary(spec, row):
                return "Residuals that are perfectly correlated have no density, so there is no Bayes factor."
            for likelihood in (one for one in spec.likelihoods if row.pivot in one.dpars):
                if likelihood.is_degenerate(likelihood.dpars[str(row.pivot)], row.lower):
                    return f"The family has no density at {row.pivot} = 0, so that model cannot have produced the data."
    keys = list(dict.fromkeys(key for row in rows for key in row.weights))
    sds = [spec.distributions[name] for name in prior_bearers(spec, [key for key in keys if isinstance(key, Effect)])]
    # Unless the rest is of full rank, the rows imply that some sum of group effects alone is zero.
    rest = [[row.lower, *(row.weights.get(key, 0.0) for key in keys if isinstance(key, str))] for row in rows]
    can_vanish = sds and all(sd.lower == 0 and (sd.is_constant or sd.logpdf(0.0) > -math.inf) for sd in sds)
    if can_vanish and np.linalg.matrix_rank(rest) < len(rows):
        return 'Group effects have infinite prior density at 0. Test their sd instead, with class_="sd".'
    return ""
