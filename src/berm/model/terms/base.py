"""What every kind of term provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from berm.arrays import Array, Matrix
from berm.design.design import Design
from berm.design.predictors import Predictor
from berm.design.replay import Rows, chosen_coefs
from berm.maths import Maths, Tensor
from berm.model.parameters import Parameter, Values
from berm.model.prior_rows import PriorRows
from berm.priors.distributions import Distribution
from berm.priors.prior import Prior
from berm.triangular import Lower, times

ALL = slice(None)
NEARLY_ZERO = 1e-30  # of an sd's usual size: zero to every digit, but with a finite precision matrix


class Guess(NamedTuple):
    value: float
    unit: float  # a change that one row would notice


@dataclass(frozen=True)
class Request:
    """Rows to predict."""

    rows: Rows
    re_formula: str | float | None = None
    allow_new_levels: bool = False

    @cached_property
    def coefs(self) -> list[list[int]]:
        """For each grouping, those that `re_formula` keeps."""
        return chosen_coefs(self.rows.design, self.re_formula)


class Term(ABC):
    """A part of one or more linear predictors, with its columns for some rows: at first, the fitted ones."""

    @classmethod
    @abstractmethod
    def found_in(cls, design: Design) -> Iterable[Self]: ...

    @property
    @abstractmethod
    def predictors(self) -> Sequence[Predictor]:
        """Those that it adds to."""

    @abstractmethod
    def added(self, m: Maths, predictor: Predictor, values: Values, rows: slice = ALL) -> Tensor: ...

    @abstractmethod
    def on(self, request: Request) -> Self | None:
        """The term for other rows, or None if the request leaves it out."""

    def default_priors(self, design: Design) -> Iterable[Prior]:
        """Its rows of brms's prior table."""
        return ()

    def parameters(self, priors: PriorRows) -> Iterable[Parameter]:
        return ()

    def guesses(self, levels: Mapping[Predictor, Guess], priors: Mapping[str, Distribution]) -> dict[str, Guess]:
        """For its parameters, given a typical value and a unit for each linear predictor."""
        return {}


class GaussianTerm(Term):
    """A term with normal effects: for each level some coefs, which are correlated alike in every level.

    Among the values, its effects are one vector under its `name`, with all levels of one coef together.
    """

    name: str
    levels: int
    sds: tuple[str, ...]  # the parameter that scales each coef
    codes: Array  # each row's level
    z: Array  # (rows, coefs)
    cov: Array | None  # a known covariance among the levels

    @property
    def size(self) -> int:
        return len(self.sds) * self.levels

    @abstractmethod
    def matrix(self, predictor: Predictor) -> Matrix:
        """(rows, size)."""

    @abstractmethod
    def correlation_root(self, m: Maths, values: Values) -> Lower:
        """The Cholesky factor of the coefs' correlations."""

    @abstractmethod
    def effects_from(self, fitted: Array, draws: Array, values: Values, rng: np.random.Generator) -> Array:
        """Its effects, (size, draws), from these draws of a fit's (draws, level, coef) and their parameters."""

    def covariance_root(self, m: Maths, values: Values, sizes: Mapping[str, float]) -> Lower:
        """The Cholesky factor of the coefs' covariance. With a usual size for each sd, it is never singular."""
        sds = [values[name] + NEARLY_ZERO * sizes[name] for name in self.sds]
        return [
            [times(sd, entry) for entry in row] for sd, row in zip(sds, self.correlation_root(m, values), strict=True)
        ]

    def added(self, m: Maths, predictor: Predictor, values: Values, rows: slice = ALL) -> Tensor:
        matrix = self.matrix(predictor)
        return m.product(matrix if rows == ALL else matrix[rows], values[self.name])


def root_mean_square(column: Array) -> float:
    """1 for a column of zeros."""
    return float(np.sqrt(np.mean(column**2))) or 1.0
