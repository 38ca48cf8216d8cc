"""Elementary and special functions of all lanes at once, to within a few roundings. The C library's take one number."""

import math
from typing import Any

import numpy as np
from numba import njit
from numpy.polynomial import chebyshev
from scipy import special

from berm.maths import LOG_ROOT_TAU
from berm.tape.lanes import Lanes, absolute, exponent, mantissa, rounded, spread, two_to, where

_LN2_HIGH = 0.693147180369123816490  # with zeros at the end, so that its multiples are exact (Cody and Waite 1980)
_LN2_LOW = 1.90821492927058770002e-10
_SHIFT = 10  # from here on, eight terms of Stirling's series give every digit
_CENTRE = 3.75  # of the map under which Shepherd and Laframboise (1981) expand (1 + 2x) erfcx(x)


def _scaled_erfcx(t: Any) -> Any:
    x = _CENTRE * (1 + t) / (1 - t)
    return (1 + 2 * x) * special.erfcx(x)


# Polynomials, highest power first
_EXP = np.array([1 / math.factorial(k) for k in range(13, 1, -1)])
_ATANH = np.array([2 / k for k in range(21, 1, -2)])
_BERNOULLI, _ORDERS = special.bernoulli(16)[:1:-2], np.arange(16, 1, -2)
_STIRLING, _DIGAMMA = _BERNOULLI / (_ORDERS * (_ORDERS - 1)), _BERNOULLI / _ORDERS
_ERFCX = chebyshev.cheb2poly(chebyshev.chebinterpolate(_scaled_erfcx, 25))[::-1].copy()

inlined = njit(forceinline=True, error_model="numpy")


@inlined
def _polynomial(coefficients: Any, x: Lanes) -> Lanes:
    """Odd and even powers apart, which halves the chain of steps that wait for each other. The count is even."""
    odd, even, square = spread(coefficients[0]), spread(coefficients[1]), x * x
    for k in range(2, len(coefficients), 2):
        odd, even = odd * square + coefficients[k], even * square + coefficients[k + 1]
    return odd * x + even


@inlined
def _reduced(x: Lanes, least: float) -> tuple[Lanes, Lanes]:
    """n and f, such that exp(x) = 2**n * (1 + f)."""
    x = where(x < least, least, where(spread(710.0) < x, 710.0, x))
    n = rounded(x * (1 / math.log(2)))
    rest = x - n * _LN2_HIGH - n * _LN2_LOW
    return n, rest + rest * rest * _polynomial(_EXP, rest)


@inlined
def exp(x: Lanes) -> Lanes:
    n, fraction = _reduced(x, -746.0)
    half = rounded(0.5 * n)  # in two steps, the result can overflow or underflow as it should
    return (1.0 + fraction) * two_to(half) * two_to(n - half)


@inlined
def expm1(x: Lanes) -> Lanes:
    n, fraction = _reduced(x, -50.0)
    half = two_to(n - 1.0)
    return 2.0 * (half * fraction + (half - 0.5))


@inlined
def _log_ratio(s: Lanes) -> Lanes:
    """log((1 + s) / (1 - s)), for s within 0.172 of zero."""
    return 2.0 * s + s * (s * s) * _polynomial(_ATANH, s * s)


@inlined
def log(x: Lanes) -> Lanes:
    is_tiny = x < 2.0**-1000
    normal = where(is_tiny, x * 2.0**100, x)
    near_one, n = mantissa(normal), exponent(normal) - where(is_tiny, 100.0, 0.0)
    result = n * _LN2_HIGH + (_log_ratio((near_one - 1.0) / (near_one + 1.0)) + n * _LN2_LOW)
    return where(x < math.inf, where(spread(0.0) < x, result, where(x < 0.0, math.nan, -math.inf)), x)


@inlined
def log1p(x: Lanes) -> Lanes:
    whole = 1.0 + x
    return log(whole) + where(absolute(x) < 0.5, (x - (whole - 1.0)) / whole, 0.0)


@inlined
def decay(x: Lanes) -> Lanes:
    """exp(-|x|), which softplus and its derivative share."""
    n, fraction = _reduced(0.0 - absolute(x), -709.0)
    return (1.0 + fraction) * two_to(n)


@inlined
def softplus(x: Lanes, decayed: Lanes) -> Lanes:
    is_low = decayed < math.sqrt(2) - 1
    s = where(is_low, decayed, decayed - 1.0) / (decayed + where(is_low, 2.0, 3.0))
    return _log_ratio(s) + where(is_low, 0.0, math.log(2)) + where(x < 0.0, 0.0, x)


@inlined
def expit(x: Lanes, decayed: Lanes) -> Lanes:
    return where(x < 0.0, decayed, 1.0) / (1.0 + decayed)


@inlined
def _shifted(x: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """A large argument, the product of those that were passed on the way to it, and that product's derivative."""
    product, slope, is_small = x, spread(1.0), x < _SHIFT
    for k in range(1, _SHIFT):
        product, slope = product * (x + k), slope * (x + k) + product
    product = where(x < 0.0, math.nan, product)
    return where(is_small, x + _SHIFT, x), where(is_small, product, 1.0), where(is_small, slope, 0.0)


@inlined
def gammaln(x: Lanes) -> Lanes:
    """NaN below zero."""
    y, product, _ = _shifted(x)
    inverse = 1.0 / y
    series = inverse * _polynomial(_STIRLING, inverse * inverse)
    return (y - 0.5) * (log(y) - 1.0) + (LOG_ROOT_TAU - 0.5) + series - log(product)


@inlined
def digamma(x: Lanes) -> Lanes:
    y, product, slope = _shifted(x)
    inverse = 1.0 / y
    return log(y) - inverse * (0.5 + inverse * _polynomial(_DIGAMMA, inverse * inverse)) - slope / product


@inlined
def log_ndtr(x: Lanes) -> Lanes:
    distance, is_below = absolute(x) * math.sqrt(0.5), x < 0.0
    scaled = _polynomial(_ERFCX, 1.0 - 2 * _CENTRE / (distance + _CENTRE)) / (2.0 + 4.0 * distance)
    tail = scaled * exp(-0.5 * x * x)
    whole = where(is_below, scaled, 1.0 - tail)
    return log(whole) - where(is_below, 0.5 * x * x, (tail - (1.0 - whole)) / whole)
