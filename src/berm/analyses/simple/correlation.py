"""`correlation_bf`: the default Bayesian test of Pearson's correlation."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from berm.analyses.simple.inputs import read_number, read_pairs, read_width, varies
from berm.analyses.simple.models import CorrelationModel
from berm.analyses.simple.quadrature import SIDES
from berm.analyses.simple.result import EffectTest, no_participants
from berm.arrays import Array
from berm.errors import BermError, DataError, check_count, choose

_PERFECT = 1 - 1e-12  # nearer to 1, the rounding of r would decide the Bayes factor


@dataclass(frozen=True, eq=False, repr=False)
class Correlation(EffectTest[CorrelationModel]):
    pairs: tuple[Array, Array] | None  # none, if the test was computed from r

    symbol = "rho"
    width_name = "Width kappa of the stretched beta prior"
    default_widths = np.append(np.geomspace(0.02, 2, 19), [1 / 3, 1])
    source = "Ly et al., 2016"

    @property
    def r(self) -> float:
        return self.model.r

    @property
    def n(self) -> int:
        return self.model.n

    @property
    def p_value(self) -> float:
        if self.n == 2:  # r is 1 or -1, with even chances
            return 0.5 if self.model.alternative == ("greater" if self.r > 0 else "less") else 1.0
        null = stats.beta(self.n / 2 - 1, self.n / 2 - 1, loc=-1, scale=2)
        tails = {"greater": float(null.sf(self.r)), "less": float(null.cdf(self.r))}
        return tails.get(self.model.alternative, min(1.0, 2 * min(tails.values())))

    def participants(self) -> int:
        if self.pairs is None:
            raise no_participants()
        return self.n

    def _model_after(self, count: int) -> CorrelationModel:
        if self.pairs is None:
            raise no_participants()
        x, y = self.pairs
        return _model(_pearson(x[:count], y[:count]), count, self.model.width, self.model.alternative)

    def _name(self) -> str:
        return "correlation test"

    def _sample(self) -> str:
        return f"n = {self.n:,} pairs"

    def _meaning(self) -> str:
        return "Pearson's correlation in the population"

    def _symmetric_prior(self) -> str:
        shape = f"{1 / self.model.width:.3g}"
        return f"beta({shape}, {shape}) stretched from -1 to 1 (kappa = {self.model.width:.3g})"

    def _classical(self) -> str:
        return f"r({self.n - 2}) = {self.r:z.3f}, {self._p_text()}"


def correlation_bf(
    x: ArrayLike | None = None,
    y: ArrayLike | None = None,
    *,
    kappa: float = 1,
    alternative: str = "two-sided",
    r: float | None = None,
    n: int | None = None,
    prob: float = 0.95,
) -> Correlation:
    """The Bayes factor for Pearson's correlation against zero, and its posterior.

    The prior is a beta(1/kappa, 1/kappa) stretched from -1 to 1, which is uniform by default. `alternative` is
    "two-sided", "greater" or "less". Without the data, give the observed correlation `r` and the number of pairs `n`.
    """
    choose("alternative", alternative, SIDES)
    width, prob = read_width("kappa", read_number("kappa", kappa), {}), read_number("prob", prob, 0, 1)
    if x is not None and y is not None and r is None and n is None:
        pairs = read_pairs(x, y)
        return Correlation(_model(_pearson(*pairs), len(pairs[0]), width, alternative), prob, pairs)
    if x is None and y is None and r is not None and n is not None:
        check_count("n", n, 3)
        return Correlation(_model(read_number("r", r, -1, 1), int(n), width, alternative), prob, None)
    raise BermError("Give either the data, as x and y, or both r and n. The prior's width is kappa.")


def _pearson(x: Array, y: Array) -> float:
    if len(x) < 2:
        raise DataError(f"A correlation needs at least 2 pairs, but n is {len(x)}.")
    for name, values in (("x", x), ("y", y)):
        if not varies(values):
            raise DataError(f"{name} is constant, so it has no correlation.")
    return float(stats.pearsonr(x, y).statistic)


def _model(r: float, n: int, width: float, alternative: str) -> CorrelationModel:
    if n > 2 and abs(r) > _PERFECT:
        raise DataError(
            f"The correlation is perfect (r = {r:.0f}), which no bivariate normal population with noise gives. "
            "Check whether one variable was computed from the other."
        )
    return CorrelationModel(width, alternative, math.copysign(1, r) if n == 2 else r, n)
