"""A model's evidence, and the posterior and prior mass of constraints, by integrating afresh under each.

These are properties of the model, not of its draws, so they serve fits from every back end.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Protocol

import numpy as np

from berm.arrays import Array, chunks
from berm.densities.base import Target
from berm.densities.collapsed.density import Density
from berm.engines.densities import density_of
from berm.engines.guided.density import Guided
from berm.evidence.bridge import bridge
from berm.evidence.importance import Stream, integral, nearby_ratio
from berm.model.base import Spec
from berm.model.constraints import Constraint, Effect, Unknown
from berm.model.spec import ModelSpec
from berm.running import one_thread, progress_bar
from berm.samplers.independence.importance import LogEstimate, Sample
from berm.samplers.prior import draw_some


class Completable(Target, Protocol):
    """A density whose points can be turned into all of a model's parameters."""

    @property
    def coordinates(self) -> tuple[object, ...]: ...

    def complete(
        self, x: Array, noise: Array, rng: np.random.Generator, effects: Sequence[Array] = ()
    ) -> dict[Unknown, Array]: ...


class Integrals(ABC):
    """Every result depends only on the model, the seed and the question, not on what was asked before."""

    def __init__(self, spec: Spec, seed: int, show_progress: bool, previous: "Integrals | None" = None) -> None:
        """`previous`, for the same data under slightly different priors, lends its proposals."""
        self.spec, self.seed, self.show_progress = spec, seed, show_progress
        self.lent = dict(previous.streams) if previous else {}
        self.streams: dict[tuple[object, ...], Stream] = {}

    @abstractmethod
    def _density(self, constraints: Sequence[Constraint]) -> Completable: ...

    @abstractmethod
    def prior_mass(self, constraints: Sequence[Constraint], error: float) -> LogEstimate: ...

    @abstractmethod
    def prior_draws(
        self, wanted: Collection[Unknown], count: int, rng: np.random.Generator
    ) -> dict[Unknown, Array]: ...

    def _rng(self, *purpose: object) -> np.random.Generator:
        return np.random.default_rng([self.seed, *repr(purpose).encode()])

    @cached_property
    def _whole(self) -> Completable:
        return self._density(())

    def _stream(self, density: Completable, question: str) -> Stream:
        key = (question, density.coordinates)
        if key not in self.streams:
            self.streams[key] = Stream.adapted(density, self._rng(question), self.lent.get(key))
        return self.streams[key]

    def _integral(self, density: Completable, question: str, error: float) -> LogEstimate:
        if not density.starts.shape[1] + density.noise_dims:
            return LogEstimate(float(density.smooth(np.empty((1, 0)))[0]), 0.0)
        with progress_bar("Integrating", self.show_progress) as progress:
            return integral(self._stream(density, question), error, progress)

    def evidence(self, error: float) -> LogEstimate:
        """The integral of likelihood times prior, with a flat prior counted as 1."""
        with one_thread():
            return self._integral(self._whole, "whole", error)

    def posterior_mass(self, constraints: Sequence[Constraint], error: float) -> LogEstimate:
        """The probability of intervals, or the density at points in the sense of `Density`."""
        question = repr(constraints)
        with one_thread():
            whole, part = self._whole, self._density(constraints)
            if self.spec.is_gaussian and part.coordinates and part.coordinates == whole.coordinates:
                with progress_bar("Integrating", self.show_progress) as progress:
                    stream = self._stream(whole, "whole")
                    if ratio := nearby_ratio(stream, part, error, self._rng("nearby", question), progress):
                        return ratio
            return self._integral(part, question, error / math.sqrt(2)).over(self.evidence(error / math.sqrt(2)))

    def weighted_draws(self, wanted: Collection[Unknown]) -> Iterator[tuple[dict[Unknown, Array], Array]]:
        """Ever more independent posterior draws of the wanted parameters, in batches with their log weights."""
        rng = self._rng("draws")
        groupings = self.spec.groupings if any(isinstance(key, Effect) for key in wanted) else ()
        shapes = [(len(grouping.levels), len(grouping.coefs)) for grouping in groupings]
        with one_thread():
            for batch in self._stream(self._whole, "whole"):
                usable = np.flatnonzero(batch.weights > 1e-30)
                parts = []
                for rows in (usable[part] for part in chunks(len(usable), sum(map(math.prod, shapes)))):
                    effects = [np.empty((len(rows), *shape)) for shape in shapes]
                    values = self._whole.complete(batch.x[rows], batch.noise[rows], rng, effects)
                    parts.append(
                        [
                            values[k] if isinstance(k, str) else effects[k.grouping][:, k.level, k.coef].copy()
                            for k in wanted
                        ]
                    )
                yield dict(zip(wanted, np.hstack(parts), strict=True)), batch.log_weights[usable]

    def resampled(self, wanted: Collection[Unknown], count: int, rng: np.random.Generator) -> dict[Unknown, Array]:
        """Posterior draws, each (1, count), by systematic resampling of the first weighted ones."""
        draws, log_weights = next(self.weighted_draws(wanted))
        chosen = Sample(np.empty(0), np.empty(0), log_weights).chosen(count, rng)
        return {key: values[None, chosen] for key, values in draws.items()}


class Integrator(Integrals):
    """Of a regression model."""

    spec: ModelSpec

    def _density(self, constraints: Sequence[Constraint]) -> Completable:
        near = self._whole if constraints else None
        return density_of(self.spec, constraints, near if isinstance(near, Guided) else None)

    def prior_draws(
        self, wanted: Collection[Unknown], count: int, rng: np.random.Generator
    ) -> dict[Unknown, Array]:
        return draw_some(self.spec, wanted, count, rng)

    def prior_mass(self, constraints: Sequence[Constraint], error: float) -> LogEstimate:
        # All levels have the same prior, so numbering them afresh lets them share one integral.
        levels = sorted({key.level for row in constraints for key in row.weights if isinstance(key, Effect)})

        def renumbered(key: Unknown) -> Unknown:
            return key._replace(level=levels.index(key.level)) if isinstance(key, Effect) else key

        constraints = [row.shifted({renumbered(key): w for key, w in row.weights.items()}, 0) for row in constraints]
        with one_thread():
            return self._integral(Density(self.spec, constraints, likelihood=False), f"prior {constraints}", error)

    def bridged_evidence(self, draws: Mapping[str, Array], ess: Callable[[Array], float]) -> LogEstimate:
        """The evidence from another sampler's draws, each (chain, draw), with all that is Gaussian integrated out."""
        with one_thread():
            density = Density(self.spec, exact=True)
            if not density.coordinates:
                return self._integral(density, "exact", 0)
            shape = next(iter(draws.values())).shape
            x = density.encode({name: values.ravel() for name, values in draws.items()})
            return bridge(density, x.reshape(*shape, -1), ess, self._rng("bridge"))
