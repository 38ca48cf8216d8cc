"""Independent draws from the priors alone."""

from collections.abc import Collection, Sequence

import numpy as np

from berm.arrays import Array
from berm.design.groups import Grouping
from berm.errors import PriorError, UnsupportedError
from berm.model.constraints import Effect, Parameter
from berm.model.posterior import FROM_PRIORS, Draws, Sampling
from berm.model.spec import ModelSpec, cor_name, cor_pairs, sd_name
from berm.priors.lkj import draw_correlations, pairs


def sample(spec: ModelSpec, sampling: Sampling) -> Draws:
    """Every prior must be proper."""
    rng = np.random.default_rng([sampling.seed, *b"prior"])
    shape = (sampling.chains, sampling.draws)
    count = sampling.chains * sampling.draws
    parameters = {name: distribution.draw(count, rng) for name, distribution in spec.distributions.items()}
    _put_in_order(spec, parameters, rng)
    effects = []
    for grouping in spec.design.groupings:
        parameters |= _draw_cors(spec, grouping, count, rng)
        drawn = draw_effects(grouping, parameters, len(grouping.levels), rng)
        effects.append(drawn.reshape(*shape, *drawn.shape[1:]))
    parameters = {name: values.reshape(shape) for name, values in parameters.items()}
    return Draws(parameters, tuple(effects), sampler=FROM_PRIORS)


def draw_some(
    spec: ModelSpec, wanted: Collection[Parameter], count: int, rng: np.random.Generator
) -> dict[Parameter, Array]:
    """Joint draws of the wanted parameters, whose priors must be proper; the others' need not be."""
    values: dict[str, Array] = {
        name: prior.draw(count, rng) for name, prior in spec.distributions.items() if name in wanted
    }
    for names in (names for names in spec.ordered if set(names) & set(values)):
        values |= {name: spec.distributions[name].draw(count, rng) for name in names}
    _put_in_order(spec, values, rng)
    effects: dict[Parameter, Array] = {}
    for index, grouping in enumerate(spec.design.groupings):
        own = [key for key in wanted if isinstance(key, Effect) and key.grouping == index]
        if own or any(cor_name(grouping, i, j) in wanted for i, j in cor_pairs(grouping)):
            values |= _draw_cors(spec, grouping, count, rng)
        if own:
            if grouping.cov is not None:
                raise UnsupportedError("Group effects with a known covariance have no Bayes factor of their own.")
            for name in (sd_name(grouping, coef) for coef in range(len(grouping.coefs))):
                prior = spec.distributions[name]
                values.setdefault(name, prior.draw(count, rng) if prior.is_proper else np.ones(count))
            levels: Sequence[int] = sorted({key.level for key in own})
            drawn = draw_effects(grouping, values, len(levels), rng)
            effects |= {key: drawn[:, levels.index(key.level), key.coef] for key in own}
    return {key: values[key] if isinstance(key, str) else effects[key] for key in wanted}


def _put_in_order(spec: ModelSpec, values: dict[str, Array], rng: np.random.Generator) -> None:
    """Make independent draws of thresholds increase: by sorting if their priors are alike, or else by rejection."""
    for names in (names for names in spec.ordered if names[0] in values):
        priors, drawn = [spec.distributions[name] for name in names], np.array([values[name] for name in names])
        if len(set(priors)) == 1:
            drawn.sort(axis=0)
        for _ in range(2000):
            if not (wrong := (np.diff(drawn, axis=0) <= 0).any(axis=0)).any():
                break
            drawn[:, wrong] = [prior.draw(int(wrong.sum()), rng) for prior in priors]
        else:
            raise PriorError("The priors of the thresholds almost never put them in increasing order.")
        values.update(zip(names, drawn, strict=True))


def _draw_cors(spec: ModelSpec, grouping: Grouping, count: int, rng: np.random.Generator) -> dict[str, Array]:
    cors: dict[str, Array] = {}
    for block in (block for block in grouping.blocks if len(block) > 1):
        matrices = draw_correlations(spec.lkj(grouping), len(block), count, rng)
        cors |= {cor_name(grouping, block[i], block[j]): matrices[:, i, j] for i, j in pairs(len(block))}
    return cors


def draw_effects(grouping: Grouping, values: dict[str, Array], levels: int, rng: np.random.Generator) -> Array:
    """The effects of unseen levels, (draws, levels, coefs), given draws of the grouping's sds and correlations."""
    sds = np.column_stack([values[sd_name(grouping, i)] for i in range(len(grouping.coefs))])
    standard = rng.standard_normal((len(sds), levels, sds.shape[1]))
    if cor_pairs(grouping):
        correlations = np.tile(np.eye(sds.shape[1]), (len(sds), 1, 1))
        for i, j in cor_pairs(grouping):
            correlations[:, j, i] = values[cor_name(grouping, i, j)]
        variances, axes = np.linalg.eigh(correlations)  # under a small eta some are too near singular for Cholesky
        standard = standard * np.sqrt(np.maximum(variances, 0))[:, None] @ axes.mT
    if grouping.cov is not None and levels == len(grouping.cov):
        standard = np.linalg.cholesky(grouping.cov) @ standard
    return standard * sds[:, None]
