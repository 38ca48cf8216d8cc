import numpy as np
import pytest

from berm.maths import NUMPY, log_rising, once_per_count, pick


@pytest.mark.parametrize("shape", [(-1,), (-1, 1), (-1, 1, 1)])
@pytest.mark.parametrize("value", [np.float64(0.5), np.array([0.5]), np.arange(1.0, 5), np.arange(1.0, 5)[:, None]])
def test_short_cuts_broadcast_like_plain_arithmetic(shape, value):
    counts = np.array([2.0, 1, 2, 3]).reshape(shape)
    np.testing.assert_array_equal(pick(NUMPY, counts, [value, 2 * value, 3 * value]), counts * value, strict=True)
    np.testing.assert_array_equal(once_per_count(NUMPY, lambda k: k**value, counts, value), counts**value, strict=True)


@pytest.mark.parametrize("x", [1e-3, 2.5, 999.0, 1001.0, 1e9, 1e18])
def test_a_rising_factorial_keeps_its_digits(x):
    counts = np.array([0.0, 1, 7, 300])
    expected = [np.log(x + np.arange(count)).sum() for count in counts]
    np.testing.assert_allclose(log_rising(NUMPY, np.float64(x), counts), expected, rtol=1e-12, atol=1e-11)
