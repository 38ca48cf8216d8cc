"""Bayes factors for inequalities: posterior odds over prior odds."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from berm.arrays import Array
from berm.errors import UnsupportedError
from berm.evidence.bridge import effective_size
from berm.evidence.estimates import LogEstimate
from berm.evidence.integrator import Integrals
from berm.inference.evidence import USELESS_ERROR
from berm.inference.hypotheses.claims import Claim
from berm.inference.hypotheses.linear import Pieces, as_sides
from berm.inference.hypotheses.verdict import Verdict, prior_obstacle
from berm.model.base import Spec
from berm.model.constraints import Constraint, Unknown

Mass = Callable[[Sequence[Constraint], float], LogEstimate]
Batch = tuple[dict[Unknown, Array], Array]


class Odds(NamedTuple):
    """Log odds. With an infinite error, one side had too few draws and the true value lies beyond this one."""

    log: float
    error: float


def judge_region(integrator: Integrals, claim: Claim, holds: Array, error: float) -> Verdict:
    """`holds`, (chain, draw), says which of some posterior draws meet the claim."""
    spec = integrator.spec
    if (sides := as_sides(spec, claim)) and not all(sides):
        always = bool(sides[0])
        note = f"The priors make this {'certain' if always else 'impossible'}, so the data cannot bear on it."
        return Verdict(
            log_odds=math.inf if always else -math.inf, note=f"{note} A bound can be tested with '='.", foregone=True
        )

    def odds(mass: Mass, share: float, batches: Iterable[Batch], target: float) -> Odds:
        if sides:
            with suppress(UnsupportedError):
                return _integrated(mass, sides, share, target)
        return _counted(claim, batches, target)

    share, size, obstacle = (
        float(holds.mean()),
        effective_size(holds.astype(float)),
        prior_obstacle(spec, claim.parameters),
    )
    posterior = _odds(np.array([1 - share, share]), np.array([1 - share, share]) / size)
    # Where no Bayes factor can follow, the draws' odds are enough, unless they are too few or integrals cost nothing.
    if spec.is_gaussian or not obstacle or posterior.error == math.inf:
        with suppress(UnsupportedError):
            posterior = odds(integrator.posterior_mass, share, integrator.weighted_draws(claim.parameters), 0.9 * error)
    log_odds = posterior.log if posterior.error < math.inf else float(special.logit(share))
    mass = float(special.expit(log_odds))
    if abs(mass - share) > (8 * math.sqrt(mass * (1 - mass) * (1 / size + 1 / 2000)) + 10 / size):
        note = f"The draws give a probability of {share:.3f} and integration {mass:.3f}, so there is no Bayes factor."
        return Verdict(note=f"{note} The posterior may have several modes; do not trust this fit.")
    if obstacle:
        return Verdict(log_odds=log_odds, note=obstacle)

    def prior_mass(rows: Sequence[Constraint], target: float) -> LogEstimate:
        return _closed_form(spec, rows) or integrator.prior_mass(rows, target)

    try:
        share = float(claim.holds(next(_prior_batches(integrator, claim, 200))[0]).mean())
    except UnsupportedError as cause:
        return Verdict(log_odds=log_odds, note=str(cause))
    prior = odds(prior_mass, share, _prior_batches(integrator, claim, 100_000), 0.4 * error)
    if prior.error == math.inf:
        return Verdict(log_odds=log_odds, note="One side has too little prior probability to measure its odds.")
    log_bf = posterior.log - prior.log
    if posterior.error < math.inf:
        return Verdict(log_bf, math.hypot(posterior.error, prior.error), log_odds)
    bound = log_bf - math.copysign(3 * prior.error, posterior.log)
    note = "Too few draws fall on one side, so only a bound can be given. A linear inequality has no such limit."
    return Verdict(log_odds=log_odds, bound=bound if bound * posterior.log > 0 else math.nan, note=note)


def _integrated(mass: Mass, sides: tuple[Pieces, Pieces], share: float, error: float) -> Odds:
    """Integrates the less probable side, since the other's probability is near 1 and hides it."""
    inside = share <= 0.5
    rest = max(share, 1 - share)
    masses = np.array([mass(piece, 0.9 * error * rest) for piece in sides[0 if inside else 1]])
    log_mass = float(special.logsumexp(masses[:, 0]))
    if not -math.inf < log_mass < math.log(0.95):
        raise UnsupportedError("The integral and the draws disagree.")
    rest = -math.expm1(log_mass)
    # The pieces may share their points, so their errors add in full.
    return Odds(
        (log_mass - math.log(rest)) * (1 if inside else -1), special.softmax(masses[:, 0]) @ masses[:, 1] / rest
    )


def _closed_form(spec: Spec, rows: Sequence[Constraint]) -> LogEstimate | None:
    """The prior probability of an interval of one parameter."""
    (row, *others) = rows
    if others or len(row.weights) > 1 or not isinstance(row.pivot, str):
        return None
    if prior := spec.marginal_prior(row.pivot):
        mass = replace(prior, lower=max(prior.lower, row.lower), upper=min(prior.upper, row.upper)).mass / prior.mass
        return LogEstimate(math.log(mass), 0.0) if mass > 1e-300 else None
    if (shape := spec.cor_shape(row.pivot)) is None:
        return None
    ends = np.array([row.lower, row.upper]) * (-1 if row.lower > 0 else 1)  # the lower tail keeps its digits
    return LogEstimate(math.log(np.ptp(stats.beta.cdf((ends + 1) / 2, shape, shape))), 0.0)


def _prior_batches(integrator: Integrals, claim: Claim, size: int) -> Iterator[Batch]:
    rng = np.random.default_rng([integrator.seed, *b"prior odds"])
    for _ in range(30):
        yield integrator.prior_draws(claim.parameters, size, rng), np.zeros(size)


def _counted(claim: Claim, batches: Iterable[Batch], error: float) -> Odds:
    """Odds from weighted draws, taken until the error is small enough or they run out."""
    sums, squares, unit = np.zeros(2), np.zeros(2), None
    for draws, log_weights in batches:
        unit = log_weights.max() if unit is None else unit
        weights, side = np.exp(log_weights - unit), claim.holds(draws).astype(int)
        sums += np.bincount(side, weights, 2)
        squares += np.bincount(side, weights**2, 2)
        if _odds(sums, squares).error <= error:
            break
    return _odds(sums, squares)


def _odds(sums: Array, squares: Array) -> Odds:
    """From the sums of the weights, and of their squares, outside and inside the region."""
    if sums.all() and (error := math.sqrt(np.sum(squares / sums**2))) < USELESS_ERROR:
        return Odds(math.log(sums[1] / sums[0]), error)
    size = sums.sum() ** 2 / squares.sum()
    rare = size * sums.min() / sums.sum()
    most = min(0.5, float(stats.gamma.ppf(0.999, rare + 1)) / size)  # the upper limit of a Poisson count
    return Odds(math.copysign(special.logit(most), sums[1] - sums[0]), math.inf)
