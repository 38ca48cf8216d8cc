"""Where a model's posterior may have further modes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from berm.model.spec import ModelSpec

_CONFLICT = 3.5  # prior sds; a normal prior that agrees with the data puts 1 in 2,000 estimates further out


def rival_values(spec: ModelSpec, mode: Mapping[Any, float]) -> list[dict[Any, float]]:
    """Other values from which to seek a mode, given one: none unless a prior conflicts with it or mu is non-linear."""
    priors = {name: prior for name in spec.coefficients if (prior := spec.distributions[name]).is_proper}
    conflicts = {n: p.median for n, p in priors.items() if p.spread and abs(mode[n] - p.median) > _CONFLICT * p.spread}
    changes = [conflicts] if conflicts else []
    nonlinear = [spec.coefficients[i] for one in spec.design.predictors if one.nlpar for i in one.columns]
    if nonlinear:
        rng = np.random.default_rng(0)
        changes += [{name: -mode[name]} for name in nonlinear[:6] if spec.distributions[name].lower < -abs(mode[name])]
        changes += [{n: float(priors[n].draw(1, rng)[0]) for n in nonlinear if n in priors} for _ in range(4)]
    return [{**mode, **change} for change in changes]
