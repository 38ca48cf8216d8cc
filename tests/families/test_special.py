"""The quick special functions, against SciPy's and NumPy's."""

import numpy as np
import pytest
from scipy import special

from berm.families.special import log_ndtr, softplus
from berm.maths import once_per_count, pick

EXTREMES = [-np.inf, -1e300, -800, -16, 16, 709.9, 1e300, np.inf, np.nan]


@pytest.mark.parametrize("extremes", [[], EXTREMES])
def test_log_ndtr(extremes):
    x = np.append(np.random.default_rng(1).uniform(-16, 16, 200_000), extremes)
    np.testing.assert_allclose(log_ndtr(x), special.log_ndtr(x), rtol=1e-9)
    np.testing.assert_allclose(log_ndtr(x), special.log_ndtr(x), rtol=1e-14, atol=1e-15)


@pytest.mark.parametrize("extremes", [[], EXTREMES[:-1]])
def test_softplus(extremes):
    x = np.append(np.linspace(-699, 699, 5001), extremes)
    np.testing.assert_allclose(softplus(x), np.logaddexp(0, x), rtol=1e-14)


@pytest.mark.parametrize("shape", [(-1,), (-1, 1), (-1, 1, 1)])
@pytest.mark.parametrize("value", [np.float64(0.5), np.array([0.5]), np.arange(1.0, 5), np.arange(1.0, 5)[:, None]])
def test_short_cuts_broadcast_like_plain_arithmetic(shape, value):
    counts = np.array([2.0, 1, 2, 3]).reshape(shape)
    np.testing.assert_array_equal(pick(counts, [value, 2 * value, 3 * value]), counts * value, strict=True)
    np.testing.assert_array_equal(once_per_count(lambda k: k**value, counts, value), counts**value, strict=True)
