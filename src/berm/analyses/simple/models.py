"""The prior and the likelihood of a standardised mean difference and of a correlation, given a test's statistic."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.integrate import trapezoid
from scipy.optimize import brentq
from scipy.special import betaln, hyp2f1

from berm.analyses.simple.quadrature import Integral, ladder
from berm.arrays import Array

_REACH = 40  # in units over which the density falls by a factor of e or more
_STANDARD_GRID = np.linspace(-36, 9, 151)  # the log of a chi variable has a long left tail


@dataclass(frozen=True)
class EffectModel(ABC):
    """Densities are over a coordinate that spans the whole line and is zero under the null."""

    width: float
    alternative: str

    @abstractmethod
    def log_symmetric_prior(self, at: Array) -> Array: ...

    @abstractmethod
    def log_likelihood_ratio(self, at: Array) -> Array:
        """Against the null."""

    @abstractmethod
    def breaks(self) -> Array:
        """Points that resolve the posterior, and span it."""

    def effect(self, at: Array) -> Array:
        return at

    def log_slope(self, at: Array) -> Array:
        """Of `effect`."""
        return np.zeros_like(at)

    def log_prior(self, at: Array) -> Array:
        """On the alternative's side of zero."""
        return self.log_symmetric_prior(at) + math.log(2) * (self.alternative != "two-sided")

    def log_joint(self, at: Array) -> Array:
        return self.log_prior(at) + self.log_likelihood_ratio(at)

    @cached_property
    def integral(self) -> Integral:
        """Its value is the Bayes factor. Each side is integrated on its own: one minus the other would round to 0."""
        return Integral(self.log_joint, self.breaks(), self.alternative)


@dataclass(frozen=True)
class MeanModel(EffectModel):
    """A Cauchy prior on delta, with t noncentral by delta * sqrt(size) (Rouder et al., 2009)."""

    t: float
    df: int
    size: float  # n, or n1 n2 / (n1 + n2)

    def log_symmetric_prior(self, at: Array) -> Array:
        return math.log(self.width / math.pi) - 2 * np.log(np.hypot(self.width, at))

    def log_likelihood_ratio(self, at: Array) -> Array:
        # SciPy's noncentral t underflows in the tails. With shift = delta * sqrt(size) and a = t / sqrt(df + t²), the
        # ratio is exp(-shift² / 2) E[exp(a shift X)], where X is chi with m = df + 1 degrees of freedom. That integrand
        # over log X peaks at X = sqrt(m) exp(w); its value there is arranged so that no large terms cancel.
        m, norm, shift = self.df + 1.0, math.hypot(math.sqrt(self.df), self.t), at * math.sqrt(self.size)
        w = np.arcsinh(self.t / norm * shift / (2 * math.sqrt(m)))
        log_peak = m * (w - np.expm1(-2 * w) / 2) - self.df * (shift / norm) ** 2 / 2
        return log_peak + _log_peak_area(m, w) - _log_peak_area(m, np.zeros(()))

    def breaks(self) -> Array:
        observed = self.t / math.sqrt(self.size)
        spread = math.hypot(1 / math.sqrt(self.size), observed / math.sqrt(self.df))
        steepest = 1 / math.sqrt(self.size * (self.df + 1))  # the fall from zero, against the data's direction
        around_zero = ladder(0, min(self.width, steepest), _REACH * spread)
        return np.concatenate([around_zero, ladder(observed, spread, _REACH * spread)])


def _log_peak_area(m: float, w: Array) -> Array:
    """The integral over log X of the integrand above, over its value at the peak."""
    peak = math.sqrt(m) * np.exp(w)
    sd = 1 / np.hypot(math.sqrt(m), peak)
    offset = sd[..., None] * _STANDARD_GRID
    excess = np.expm1(offset)
    return np.log(sd * trapezoid(np.exp(m * (offset - excess) - (peak[..., None] * excess) ** 2 / 2), _STANDARD_GRID))


@dataclass(frozen=True)
class CorrelationModel(EffectModel):
    """A beta(1/width, 1/width) prior stretched over (-1, 1) (Ly et al., 2016). The coordinate is atanh(rho)."""

    r: float
    n: int

    def effect(self, at: Array) -> Array:
        return np.tanh(at)

    def log_slope(self, at: Array) -> Array:
        return -2 * _log_cosh(at)

    def log_symmetric_prior(self, at: Array) -> Array:
        return self.log_slope(at) / self.width - betaln(0.5, 1 / self.width)

    def log_likelihood_ratio(self, at: Array) -> Array:
        if self.n == 2:  # r is 1 or -1, and the chance of that sign is arccos(-r rho) / pi
            return np.log(4 / math.pi * np.arctan(np.exp(np.clip(self.r * at, -700, 700))))
        # Hotelling's form of the exact density of r, whose hypergeometric factor stays near 1 for any n.
        observed = np.arctanh(self.r)
        series = hyp2f1(0.5, 0.5, self.n - 0.5, (1 + self.r * np.tanh(at)) / 2) / hyp2f1(0.5, 0.5, self.n - 0.5, 0.5)
        return (self.n - 1.5) * (_log_cosh(observed) - _log_cosh(at - observed)) - _log_cosh(at) / 2 + np.log(series)

    def breaks(self) -> Array:
        sharpness = 2 / self.width
        finest = 1 / (sharpness + self.n)
        if self.n == 2:
            return ladder(0, finest, _REACH * max(1, self.width))
        # A narrow prior draws the peak far from the observed r.
        observed = math.atanh(self.r)
        peak = brentq(
            lambda z: (sharpness + 0.5) * math.tanh(z) + (self.n - 1.5) * math.tanh(z - observed), -_REACH, _REACH
        )
        return np.concatenate([ladder(0, finest, _REACH), ladder(peak, math.sqrt(finest), _REACH)])


def _log_cosh(x: Array) -> Array:
    size = np.abs(x)
    return np.where(size < 1, np.log1p(2 * np.sinh(np.minimum(size, 1) / 2) ** 2), np.logaddexp(x, -x) - math.log(2))
