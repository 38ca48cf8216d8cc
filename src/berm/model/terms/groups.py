"""Group effects, such as (x | subj), with gr()'s `by` and `cov`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from berm.arrays import Array, Matrix, by_level, chunks
from berm.design.design import Design
from berm.design.groups import Grouping
from berm.design.predictors import Predictor
from berm.maths import NUMPY, Maths, dot
from berm.model.defaults import row_of, scaled_prior
from berm.model.names import cor_name, sd_name
from berm.model.parameters import Correlations, Parameter, Values, correlation_root
from berm.model.prior_rows import PriorRows
from berm.model.terms.base import GaussianTerm, Guess, Request, root_mean_square
from berm.priors.distributions import Distribution
from berm.priors.lkj import pairs
from berm.priors.prior import Prior
from berm.triangular import Lower


@dataclass(frozen=True, eq=False)
class Groups(GaussianTerm):
    """All that varies by one grouping factor, in any of the model's formulas."""

    grouping: Grouping
    index: int  # among the design's groupings
    occurring: Array  # the levels of these rows, by their number in the fit; unseen ones follow those
    codes: Array  # each row's position in `occurring`
    z: Array

    @classmethod
    def found_in(cls, design: Design) -> Iterator[Self]:
        for index, (grouping, codes, z) in enumerate(zip(design.groupings, design.codes, design.z, strict=True)):
            yield cls(grouping, index, np.arange(len(grouping.keys)), codes, z)

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"r_{self.grouping.name}"

    @property
    def levels(self) -> int:  # type: ignore[override]
        return len(self.occurring)

    @property
    def cov(self) -> Array | None:  # type: ignore[override]
        return self.grouping.cov

    @cached_property
    def sds(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(sd_name(self.grouping, k) for k in range(len(self.grouping.coefs)))

    @cached_property
    def cors(self) -> dict[range, tuple[str, ...]]:
        """For each block of coefs."""
        return {
            block: tuple(cor_name(self.grouping, block[i], block[j]) for i, j in pairs(len(block)))
            for block in self.grouping.blocks
        }

    @property
    def predictors(self) -> Sequence[Predictor]:
        return list(dict.fromkeys(self.grouping.owners))

    @cached_property
    def _matrices(self) -> dict[Predictor, Matrix]:
        owners = [self.grouping.effect_of(k)[0] for k in range(len(self.sds))]
        matrices = {
            one: by_level(self.codes, self.z * [owner is one for owner in owners], self.levels)
            for one in self.predictors
        }
        for matrix in matrices.values():
            matrix.eliminate_zeros()
        return matrices

    def matrix(self, predictor: Predictor) -> Matrix:
        return self._matrices[predictor]

    def correlation_root(self, m: Maths, values: Values) -> Lower:
        return [
            [0] * block.start + row for block, names in self.cors.items() for row in correlation_root(m, names, values)
        ]

    def on(self, request: Request) -> Self | None:
        if not (coefs := request.coefs[self.index]):
            return None
        codes, z = request.rows.group(self.index, request.allow_new_levels)
        occurring, codes = np.unique(codes, return_inverse=True)
        return replace(self, occurring=occurring, codes=codes, z=z * np.isin(np.arange(z.shape[1]), coefs))

    def effects_from(self, fitted: Array, draws: Array, values: Values, rng: np.random.Generator) -> Array:
        known = self.occurring[self.occurring < len(self.grouping.keys)]
        effects = np.empty((len(self.sds), self.levels, len(draws)))
        for some in chunks(len(draws), len(known) * len(self.sds), 500_000):
            effects[:, : len(known), some] = fitted[draws[some, None], known].T
        if unseen := self.levels - len(known):
            effects[:, len(known) :] = self.draw_effects(values, unseen, rng)
        return effects.reshape(self.size, len(draws))

    def draw_effects(self, values: Values, levels: int, rng: np.random.Generator) -> Array:
        """From their prior, (coefs, levels, draws). Under a known covariance the levels must be the fitted ones."""
        standard = rng.standard_normal((len(self.sds), levels, len(values[self.sds[0]])))
        if self.cov is not None:
            standard = np.linalg.cholesky(self.cov) @ standard
        rows = zip(self.sds, self.correlation_root(NUMPY, values), strict=True)
        return np.array([values[sd] * dot(row, list(standard)) for sd, row in rows])

    def default_priors(self, design: Design) -> Iterator[Prior]:
        group = self.grouping.name
        for one in self.predictors:
            text = scaled_prior(design, design.response_named(one.resp), design.family.link)
            yield from (replace(row_of(one, "sd", text=text), lb=0), row_of(one, "sd", group=group))
        yield from (row_of(owner, "sd", coef, group) for owner, coef in self.grouping.effects)
        if any(self.cors.values()):
            yield from (Prior("lkj(1)", "cor"), Prior("", "cor", group=group))

    def parameters(self, priors: PriorRows) -> Iterator[Parameter]:
        group = self.grouping.name
        for k, name in enumerate(self.sds):
            owner, coef = self.grouping.effect_of(k)
            yield priors.scalar(name, row_of(owner, "sd", coef, group))
        for block, names in self.cors.items():
            if names:
                yield Correlations(names, len(block), priors.eta(Prior("", "cor", group=group)))

    def guesses(self, levels: Mapping[Predictor, Guess], priors: Mapping[str, Distribution]) -> dict[str, Guess]:
        guesses = {name: Guess(0.0, 0.3) for names in self.cors.values() for name in names}
        for k, name in enumerate(self.sds):
            unit = 0.5 * levels[self.grouping.effect_of(k)[0]].unit / root_mean_square(self.z[:, k])
            guesses[name] = Guess(unit, unit)
        return guesses
