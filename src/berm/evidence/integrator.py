"""A model's evidence, and the posterior and prior mass of constraints, by integrating afresh under each.

These are properties of the model, not of its draws, so they serve fits from every back end.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from berm.arrays import Array, chunks
from berm.densities.base import Differentiable, ModelDensity, PoorProposalError
from berm.densities.collapsed.density import Collapsed
from berm.evidence.estimates import LogEstimate, Progress, refined
from berm.evidence.importance import Stream, integral, nearby_ratio
from berm.model.base import Spec
from berm.model.constraints import Constraint, Effect, Unknown
from berm.model.parameters import Increasing
from berm.model.spec import ModelSpec
from berm.running import one_thread, progress_bar, using_cores
from berm.samplers.independence.importance import Sample
from berm.samplers.plan import density_to_integrate, joint, needs_gradient
from berm.samplers.prior import draw_some

if TYPE_CHECKING:
    from berm.evidence.annealed import Annealed
    from berm.evidence.nested import Nested


class Integrals(ABC):
    """Every result depends only on the model, the seed and the question, not on what was asked before."""

    def __init__(
        self, spec: Spec, seed: int, show_progress: bool, previous: "Integrals | None" = None, cores: int = 1
    ) -> None:
        """`previous`, for the same data under slightly different priors, lends its proposals."""
        self.spec, self.seed, self.show_progress, self.cores = spec, seed, show_progress, cores
        self.lent = dict(previous.streams) if previous else {}
        self.streams: dict[tuple[object, ...], Stream] = {}
        self._annealed: dict[str, Annealed] = {}

    @abstractmethod
    def _density(self) -> ModelDensity: ...

    @abstractmethod
    def prior_mass(self, constraints: Sequence[Constraint], error: float) -> LogEstimate: ...

    @abstractmethod
    def prior_draws(
        self, wanted: Collection[Unknown], count: int, rng: np.random.Generator
    ) -> dict[Unknown, Array]: ...

    def _rng(self, *purpose: object) -> np.random.Generator:
        return np.random.default_rng([self.seed, *repr(purpose).encode()])

    @cached_property
    def _whole(self) -> ModelDensity:
        return self._density()

    @contextmanager
    def _working(self) -> Iterator[Progress]:
        with one_thread(), using_cores(self.cores), progress_bar("Integrating", self.show_progress) as progress:
            yield progress

    def _stream(self, density: ModelDensity, question: str) -> Stream:
        key = (question, density.coordinates)
        if key not in self.streams:
            self.streams[key] = Stream.adapted(density, self._rng(question), self.lent.get(key))
        return self.streams[key]

    def _bridges(self, density: Differentiable, question: str) -> "Annealed":
        from berm.evidence.annealed import Annealed

        if question not in self._annealed:
            self._annealed = {key: kept for key, kept in self._annealed.items() if key == "whole"}  # draws take memory
            self._annealed[question] = Annealed.of(density.anew(), self._rng(question))
        return self._annealed[question]

    def _nested(self, part: Differentiable, whole: Differentiable, question: str) -> "Nested | None":
        from berm.evidence.nested import Nested

        strata = [*self._bridges(whole, "whole").strata, *self._bridges(part, question).strata]
        nested = Nested(strata[1], strata[0], self._rng("nested", question)) if len(strata) == 2 else None
        return nested if nested and nested.is_better else None

    def _integral(self, density: ModelDensity, question: str, error: float) -> LogEstimate:
        if not density.dims + density.noise_dims:
            return LogEstimate(float(density(np.empty((1, 0)))[0]), 0.0)
        with self._working() as progress:
            if needs_gradient(density):
                return refined(self._bridges(density, question).estimates(), error, progress)
            return integral(self._stream(density, question), error, progress)

    @property
    def method(self) -> str:
        return "bridge sampling" if needs_gradient(self._whole) else "importance sampling"

    def evidence(self, error: float) -> LogEstimate:
        """The integral of likelihood times prior, with a flat prior counted as 1."""
        return self._integral(self._whole, "whole", error)

    def posterior_mass(self, constraints: Sequence[Constraint], error: float) -> LogEstimate:
        """The probability of intervals, or the density at points in the sense of `ModelDensity`."""
        question = repr(constraints)
        with self._working() as progress:
            whole, part = self._whole, self._whole.condition(constraints)
            if isinstance(whole, Collapsed) and part.coordinates and part.coordinates == whole.coordinates:
                stream = self._stream(whole, "whole")
                if ratio := nearby_ratio(stream, part, error, self._rng("nearby", question), progress):
                    return ratio
            if (
                needs_gradient(whole)
                and needs_gradient(part)
                and part.dims
                and (nested := self._nested(part, whole, question))
            ):
                return refined(nested.estimates(), error, progress)
        return self._integral(part, question, error / math.sqrt(2)).over(self.evidence(error / math.sqrt(2)))

    def weighted_draws(self, wanted: Collection[Unknown]) -> Iterator[tuple[dict[Unknown, Array], Array]]:
        """Ever more independent posterior draws of the wanted parameters, in batches with their log weights."""
        rng = self._rng("draws")
        groupings = self.spec.groupings if any(isinstance(key, Effect) for key in wanted) else ()
        shapes = [(len(grouping.levels), len(grouping.coefs)) for grouping in groupings]
        batches = self._weighted_points()
        while True:
            with self._working():
                if not (batch := next(batches, ())):
                    return
                drawn = [self._completed(density, sample, wanted, shapes, rng) for density, sample in batch]
            values, log_weights = map(np.hstack, zip(*drawn, strict=True))
            yield dict(zip(wanted, values, strict=True)), log_weights

    def _weighted_points(self) -> Iterator[Sequence[tuple[Any, Sample]]]:
        if needs_gradient(whole := self._whole):
            yield from self._bridges(whole, "whole").samples()
        else:
            yield from ([(whole, sample)] for sample in self._stream(whole, "whole"))

    @staticmethod
    def _completed(
        density: ModelDensity,
        sample: Sample,
        wanted: Collection[Unknown],
        shapes: list[tuple[int, int]],
        rng: np.random.Generator,
    ) -> tuple[Array, Array]:
        usable, parts = np.flatnonzero(sample.weights > 1e-30), []
        for rows in (usable[part] for part in chunks(len(usable), sum(map(math.prod, shapes)))):
            effects = [np.empty((len(rows), *shape)) for shape in shapes]
            values = density.complete(sample.x[rows], sample.noise[rows], rng, effects)
            parts.append(
                [values[k] if isinstance(k, str) else effects[k.grouping][:, k.level, k.coef].copy() for k in wanted]
            )
        return np.hstack(parts), sample.log_weights[usable]

    def resampled(self, wanted: Collection[Unknown], count: int, rng: np.random.Generator) -> dict[Unknown, Array]:
        """Posterior draws, each (1, count), by systematic resampling of the first weighted ones."""
        draws, log_weights = next(self.weighted_draws(wanted))
        chosen = Sample(np.empty(0), np.empty(0), log_weights).chosen(count, rng)
        return {key: values[None, chosen] for key, values in draws.items()}


class Integrator(Integrals):
    """Of a regression model."""

    spec: ModelSpec

    def _density(self) -> ModelDensity:
        return density_to_integrate(self.spec)

    @cached_property
    def _by_joint(self) -> "Integrator":
        other = Integrator(self.spec, self.seed, self.show_progress, cores=self.cores)
        other._whole = joint(self.spec)
        return other

    def _either(self, ask: Callable[["Integrals"], LogEstimate]) -> LogEstimate:
        """The joint density answers where importance sampling cannot vouch for its weights."""
        try:
            return ask(self)
        except PoorProposalError:
            if needs_gradient(self._whole):
                raise
            return ask(self._by_joint)

    def evidence(self, error: float) -> LogEstimate:
        return self._either(lambda integrals: Integrals.evidence(integrals, error))

    def posterior_mass(self, constraints: Sequence[Constraint], error: float) -> LogEstimate:
        return self._either(lambda integrals: Integrals.posterior_mass(integrals, constraints, error))

    def prior_draws(self, wanted: Collection[Unknown], count: int, rng: np.random.Generator) -> dict[Unknown, Array]:
        return draw_some(self.spec, wanted, count, rng)

    def prior_mass(self, constraints: Sequence[Constraint], error: float) -> LogEstimate:
        # All levels have the same prior, so numbering them afresh lets them share one integral.
        levels = sorted({key.level for row in constraints for key in row.weights if isinstance(key, Effect)})

        def renumbered(key: Unknown) -> Unknown:
            return key._replace(level=levels.index(key.level)) if isinstance(key, Effect) else key

        constraints = [row.shifted({renumbered(key): w for key, w in row.weights.items()}, 0) for row in constraints]
        mass = self._integral(Collapsed(self.spec, constraints, likelihood=False), f"prior {constraints}", error)
        touched = [
            one
            for one in self.spec.of_kind(Increasing)
            if any(set(one.names) & set(row.weights) for row in constraints)
        ]
        return mass.over(LogEstimate(sum(one.log_mass for one in touched), 0.0))
