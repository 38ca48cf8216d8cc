import datetime as dt
from decimal import Decimal
from fractions import Fraction
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from berm import BermWarning
from berm.io.saved.netcdf import from_bytes, to_bytes


def round_trip(value):
    return from_bytes(to_bytes({"value": value}, None, {}))[1]["value"]


def test_every_dtype_survives():
    days = pd.date_range("2020-03-28", periods=3)
    columns = [
        *(np.array([0, 1, 2], dtype) for dtype in ("i1", "u8", "f2", "f4", "?", "c16", "M8[s]", "m8[ms]")),
        *(pd.array([1, None, 0], dtype) for dtype in ("Int16", "UInt64", "Float32", "boolean")),
        *(pd.Series(["007", None, "NA"], dtype=dtype) for dtype in (None, object, "string[python]", "string[pyarrow]")),
        [np.nan, -np.inf, 5e-324],
        [2**63 - 1, 0, -(2**63)],
        [days[0], pd.NaT, days[2]],
        days.tz_localize("Europe/Berlin"),
        days.to_period("D"),
        pd.cut([1, 5, np.nan], [0, 2, 9]),
        pd.Categorical(["b", None, "a"], ["z", "b", "a"], ordered=True),
        pd.Categorical([1, "1", 2.5]),
        pd.Categorical([None] * 3),
        pd.arrays.SparseArray([0, 0, 4]),
        pd.array([[1], None, []], pd.ArrowDtype(pa.list_(pa.int8()))),
        pd.array([1.5, None, 2], "double[pyarrow]"),
    ]
    frame = pd.DataFrame(dict(enumerate(columns)))
    frame.columns = ["twin", "twin", "$", "a/b", "", "组别\0", *range(len(columns) - 6)]
    frame.index = pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)], names=["site", None])
    frame.attrs = {"$": {("a", 1): [1.5]}}
    loaded = round_trip(frame)
    assert_frame_equal(loaded, frame, check_exact=True, check_index_type=True, check_column_type=True)
    assert loaded.attrs == frame.attrs


def test_cells_of_any_common_type_survive():
    cells = [None, np.nan, pd.NA, pd.NaT, True, 10**30, -0.0, "\ud800", b"\xff", Decimal("1.10"), Fraction(1, 3), 1j]
    cells += [UUID(int=1), dt.date(1, 1, 1), dt.time(1), dt.datetime(2020, 1, 1, tzinfo=dt.UTC), dt.timedelta(-1, 1)]
    cells += [np.float32(0.1), np.bool_(1), np.str_("a"), np.datetime64("2020-01"), np.eye(2), [1], (1,), {1}, {1: 2}]
    cells += [pd.Timestamp("2020-01-01 00:00:00.000000001", tz="UTC"), pd.Timedelta(1), pd.Period("2020Q1")]
    cells += [pd.Interval(0, 1), pd.Series([1], ["a"], name="s")]
    loaded = round_trip(pd.Series(cells, dtype=object))
    assert list(map(repr, loaded)) == list(map(repr, cells))


def test_an_unknown_object_is_kept_as_its_text_with_a_warning():
    class Site:
        def __str__(self):
            return "Leipzig"

    with pytest.warns(BermWarning, match="Site are saved as their text"):
        assert round_trip([Site()]) == ["Leipzig"]


def test_arrays_keep_their_layout_and_share_no_memory():
    array = np.arange(24.0).reshape(2, 3, 4).transpose(2, 0, 1)
    first, second, empty = round_trip([array, array, np.zeros((3, 0), int)])
    assert np.array_equal(first, array) and first.strides == array.strides
    assert not np.shares_memory(first, second) and empty.shape == (3, 0)


_KEYS = st.text() | st.just("$") | st.integers()
_NESTED = st.recursive(
    st.none() | st.booleans() | st.floats() | st.binary() | st.dates() | _KEYS,
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(_KEYS, inner),
)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(_NESTED)
def test_nested_values_survive(value):
    assert repr(round_trip(value)) == repr(value)
