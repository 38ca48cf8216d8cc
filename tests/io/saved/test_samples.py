"""Files that were saved once, on Python 3.11, must open for good. Mend the reader, never the samples."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from saved_samples import SAMPLES, evidence, values

import berm
from berm.io.saved.container import FORMAT

pytestmark = pytest.mark.filterwarnings("ignore::berm.BermWarning")  # the chains are short


def test_every_format_has_samples():
    assert {path.parent.name for path in SAMPLES.glob("*/*.nc")} == {f"format{i + 1}" for i in range(FORMAT)}


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*/*.nc")), ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_sample_gives_the_values_of_the_fit_that_was_saved(path):
    result, expected = berm.load(path), json.loads(path.with_suffix(".json").read_text())
    found = values(result)
    assert found["exact"] == expected["exact"]
    for name, numbers in expected["close"].items():
        if isinstance(numbers, dict):
            assert {key: found["close"][name][key] for key in numbers} == pytest.approx(numbers, rel=1e-9)
        else:
            assert_allclose(found["close"][name], numbers, rtol=1e-9)
    if "evidence" in expected:
        for (log, error), (saved, saved_error) in zip(evidence(result), expected["evidence"], strict=True):
            assert abs(log - saved) <= 4 * np.hypot(error, saved_error)
    assert str(result)


def test_the_shares_and_residual_correlations_of_format_1_become_parameters(tmp_path):
    fit = berm.load(path := SAMPLES / "format1" / "earlier_shares_and_rescor.nc")
    assert set(fit.draws.parameters) == set(fit.spec.order) and fit.plan.reason == ""
    assert {"rescor__x__z", "simo_z_mostep:mograde2[2]", "simo_y_mohalf1[1]"} <= set(fit.spec.order)
    with xr.open_datatree(path) as tree:  # what 0.2.0 itself worked out for ArviZ
        for name in (*fit.spec.shares, *fit.spec.rescor.names):
            assert_allclose(fit.draws.parameters[name], tree["posterior"][name], rtol=1e-12)
    fit.save(tmp_path / "again.nc")
    assert berm.as_draws_df(berm.load(tmp_path / "again.nc")).equals(berm.as_draws_df(fit))


def test_file_reuses_a_fit_of_format_1(tmp_path):
    saved = berm.load(path := shutil.copy(SAMPLES / "format1" / "earlier_shares_and_rescor.nc", tmp_path))
    fit = berm.brm(saved.spec.design.formula, saved.data, chains=2, iter=30, seed=1, file=path)
    assert fit.backend == "made" and berm.as_draws_df(fit).equals(berm.as_draws_df(saved))


def test_format_2_holds_the_columns_and_the_index_that_were_asked_for():
    data = berm.load(SAMPLES / "format2" / "gaussian.nc").data
    assert set(data) == {"y", "x", "f", "z", "time", "rating", "choice", "g", "day", "n", "note"}
    assert data.index.name == "case" and data.index[1] == "case 1" and list(data.f.cat.categories) == ["b", "a"]


def test_the_samples_data_keep_their_types():
    data = berm.load(SAMPLES / "format1" / "gaussian.nc").spec.design.source
    assert list(data.g[:4]) == ["größe", "007", "7", "None"] and np.isnan(data.x[3])
    assert list(data.f.cat.categories) == ["unused", "b", "a"] and data.rating.cat.ordered
    assert data.n.dtype == "Int8" and data.n[5] is pd.NA
    assert data.day[1] == pd.Timestamp("2020-01-02", tz="Europe/Berlin")
    assert list(data.note[:4]) == [None, 1, "a", (2.5, b"x")] and data.attrs == {"site": {1: "A"}}
