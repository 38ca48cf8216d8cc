"""A model with its draws."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from berm.arrays import Array
from berm.design.names import level_names
from berm.errors import BermError, check_count, choose
from berm.model.spec import ModelSpec


@dataclass(frozen=True)
class Sampling:
    """The sampler's settings, with brms's meanings."""

    chains: int
    iter: int
    warmup: int
    thin: int
    cores: int
    seed: int
    control: Mapping[str, float]
    progress: bool

    def __post_init__(self) -> None:
        for name, least in (("chains", 1), ("iter", 1), ("warmup", 0), ("thin", 1), ("cores", 1), ("seed", 0)):
            check_count(name, getattr(self, name), least)
        if self.warmup >= self.iter:
            raise BermError(f"iter ({self.iter}) includes the warmup ({self.warmup}), so it must be larger.")
        for key, value in self.control.items():
            choose("control setting", key, ("adapt_delta", "max_treedepth"))
            if key == "max_treedepth":
                check_count(key, value)
            elif not (isinstance(value, float) and 0 < value < 1):
                raise BermError(f"adapt_delta must lie between 0 and 1, not {value!r}.")

    @property
    def draws(self) -> int:
        """Kept draws in each chain."""
        return len(range(0, self.iter - self.warmup, self.thin))


@dataclass(frozen=True, eq=False)
class Draws:
    """What an engine returns. Every array starts with (chain, draw)."""

    parameters: dict[str, Array]  # the spec's coefficients, sds, cors and sigma, constants included
    effects: tuple[Array, ...]  # for each grouping, (chain, draw, level, coef)
    stats: dict[str, Array] = field(default_factory=dict)  # the sampler's own, under ArviZ's names
    sampler: str = ""  # the method, in words


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    spec: ModelSpec
    sampling: Sampling
    backend: str
    sample_prior: str
    sampled: Draws | None  # None for a model built with empty=True
    requested_backend: str = "auto"
    cache: dict[Any, Any] = field(
        default_factory=dict, init=False
    )  # results that are costly and depend only on the fit

    @property
    def draws(self) -> Draws:
        if self.sampled is None:
            raise BermError("The model was built with empty=True, so it has no draws.")
        return self.sampled

    @property
    def ndraws(self) -> int:
        return self.sampling.chains * self.sampling.draws

    def rng(self, purpose: str) -> np.random.Generator:
        """A random stream that depends only on the fit's seed and on `purpose`."""
        return np.random.default_rng([self.sampling.seed, *purpose.encode()])

    @cached_property
    def beta(self) -> Array:
        """The coefficients of the uncentred design, (chain, draw, column)."""
        beta = np.zeros((self.sampling.chains, self.sampling.draws, len(self.spec.coefficients)))
        for i, name in enumerate(self.spec.coefficients):
            beta[..., i] = self.draws.parameters[name]
        if self.spec.design.formula.centred:
            beta[..., 0] -= beta @ self.spec.design.centres
        return beta

    @cached_property
    def scalars(self) -> dict[str, Array]:
        """The variables of the summary, each (chain, draw), in brms's order."""
        spec = self.spec
        variables = {f"b_{name}": self.beta[..., i] for i, name in enumerate(spec.design.columns)}
        return variables | {n: self.draws.parameters[n] for n in (*spec.sds, *spec.cors, *["sigma"] * spec.has_sigma)}

    @cached_property
    def variables(self) -> dict[str, Array]:
        """Every variable under brms's name, each (chain, draw): `scalars`, the centred intercept and group effects."""
        variables = self.scalars | self.draws.parameters
        for grouping, effects in zip(self.spec.design.groupings, self.draws.effects, strict=True):
            levels = level_names(grouping.levels)
            for k, coef in enumerate(grouping.coefs):
                variables |= {
                    f"r_{grouping.name}[{level},{coef}]": effects[..., j, k] for j, level in enumerate(levels)
                }
        return variables


def flat(draws: Array) -> Array:
    """Draws with the chains laid end to end."""
    return draws.reshape(draws.shape[0] * draws.shape[1], *draws.shape[2:])
