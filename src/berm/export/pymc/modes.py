"""NUTS stays in the mode where it starts, and R-hat cannot tell if all chains start in the same one."""

import numpy as np
from scipy import special

from berm.arrays import Array
from berm.engines.densities import density_of
from berm.engines.guided.density import Guided
from berm.errors import UnsupportedError
from berm.model.likelihood import linear_columns
from berm.model.posterior import Draws, flat
from berm.model.spec import ModelSpec
from berm.model.starts import rival_starts
from berm.running import one_thread
from berm.samplers.modes import find_modes

_LEAST_SHARE = 0.02  # of the posterior, for a mode to be missed


def mode_stats(spec: ModelSpec, draws: Draws) -> dict[str, Array]:
    """A sampler statistic that marks every draw, if a mode was or may have been missed.

    Where a prior conflicts with the data, either it gives way or an sd grows, and each can be a mode.
    """
    if not (spec.sds and _has_conflict(spec, draws)):
        return {}
    marked = np.ones(draws.effects[0].shape[:2], bool)
    try:
        return {"missed_mode": marked} if _misses_a_mode(spec, draws) else {}
    except UnsupportedError:
        return {"unchecked_modes": marked}


def _has_conflict(spec: ModelSpec, draws: Draws) -> bool:
    """Whether a coefficient is far out in its prior once it takes over what it can of the group effects."""
    design, x = spec.design, spec.centred_x
    values = np.array([draws.parameters[name].mean() for name in spec.coefficients])
    sums = {one: np.zeros(len(x)) for one in design.predictors}
    for grouping, z, codes, effects in zip(design.groupings, design.z, design.codes, draws.effects, strict=True):
        for k, effect in enumerate(effects.mean(axis=(0, 1)).T):
            sums[grouping.effect_of(k)[0]] += z[:, k] * effect[codes]
    for one, total in sums.items():
        if columns := list(linear_columns(one)):
            values[columns] += np.linalg.lstsq(x[:, columns], total)[0]
    pooled = dict(zip(spec.coefficients, values, strict=True))
    rivals = [] if design.formula.nl else rival_starts(spec, pooled)
    return any(rival[name] != pooled[name] for rival in rivals for name in pooled)


def _misses_a_mode(spec: ModelSpec, draws: Draws) -> bool:
    """Whether far fewer draws lie near a mode than its mass calls for, with the group effects integrated out."""
    with one_thread():
        target = density_of(spec)
        if not target.starts.size:
            return False
        modes = find_modes(target, np.random.default_rng(0))
    density = target.density if isinstance(target, Guided) else target
    x = density.encode({name: flat(values) for name, values in draws.parameters.items()})
    for mode, share in zip(modes, special.softmax([mode.log_mass for mode in modes]), strict=True):
        distances = np.sum((x - mode.x) @ np.linalg.inv(mode.covariance) * (x - mode.x), axis=1)
        if share > _LEAST_SHARE and np.mean(distances < 2 * len(mode.x) + 2) < share / 10:
            return True
    return False
