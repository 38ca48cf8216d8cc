import sqlite3
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from many_jobs import Inline, channels, closed_form, run
from scipy import stats

import berm
from berm import BermError, BermWarning, ConvergenceWarning, fit_many, prior
from berm.analyses.many.identity import digest
from berm.analyses.many.workers import completed

NORMAL = prior("normal(0, 1)", class_="Intercept")


def test_each_subset_gets_its_own_closed_form():
    data = channels(3).sample(frac=1, random_state=1)
    table = run(data).set_index(["Kind", "channel"])
    for name, rows in data.groupby("channel"):
        mean, sd, log_bf = closed_form(rows)
        assert table.loc["hypothesis"].loc[name, "log_BF10"] == pytest.approx(log_bf, abs=1e-6)
        assert table.loc["parameter"].loc[name, "Estimate"] == pytest.approx(mean, abs=4 * sd / np.sqrt(4000))
    assert table["Converged"].all() and (table["N"] == 6).all() and table["Seed"].nunique() == 3


def test_a_row_is_repeated_by_brm_with_its_seed():
    data = berm.datasets.simulate_erp(8, 6).assign(other=lambda d: d["LPP"] ** 2)
    table = fit_many("y ~ type + (1 | subj)", data, outcomes=["LPP", "other"], by="group", seed=1, executor=Inline())
    rows = table[(table["group"] == "depression") & (table["Outcome"] == "other")]
    fit = berm.brm("other ~ type + (1 | subj)", data[data["group"] == "depression"], seed=rows["Seed"].iloc[0])
    assert list(rows["Estimate"]) == list(berm.posterior_summary(fit, list(rows["Term"]))["Estimate"])
    assert list(rows["Rhat"]) == list(berm.diagnostics(fit)["Rhat"])


def test_a_result_does_not_depend_on_the_other_fits_or_on_threads():
    data = channels(4)
    with ThreadPoolExecutor(3) as threads:
        whole = run(data, executor=threads)
    alone = run(data[data["channel"] == "c2"])
    pd.testing.assert_frame_equal(whole[whole["channel"] == "c2"].reset_index(drop=True), alone, check_exact=True)


def test_a_job_carries_only_its_rows_and_columns():
    run(channels(2).assign(unused=1.0), executor=(executor := Inline()))
    assert [(list(job.data), len(job.data)) for job in executor.tasks] == [(["y", "s"], 6)] * 2


def test_tasks_are_made_only_as_they_are_needed():
    class Slow:
        def submit(self, work, task):
            futures.append(future := Future())
            if task == 0:
                future.set_result(work(task))
            return future

    futures = []
    results = completed(abs, ((i, i) for i in range(10_000)), Slow(), None)
    assert next(results) == (0, 0)
    results.close()
    assert len(futures) == 64 and all(future.cancelled() for future in futures[1:])


def test_failures_and_warnings_stay_in_their_rows():
    data = channels(3)
    data.loc[0, "s"], data.loc[7, "y"] = -1, np.nan
    with pytest.warns(BermWarning) as caught:
        table = run(data).groupby("channel").first()
    assert [str(one.message)[:18] for one in caught] == ["1 of 3 fits failed", "1 of 3 fits gave w"]
    assert list(table["Kind"]) == ["failure", "parameter", "parameter"]
    assert list(table["Error"] != "") == [True, False, False]
    assert list(table["Warnings"].str.contains("missing values")) == [False, True, False]


def test_one_misspelt_model_does_not_stop_the_others():
    with pytest.warns(BermWarning, match="1 of 2 fits failed.*Did you mean 'dose'"):
        table = run(channels(1).assign(dose=range(6)), formula=["y | se(s) ~ Dose", "y | se(s) ~ 1"])
    assert list(table["Kind"]) == ["failure", "parameter", "hypothesis"]


def test_short_chains_are_marked():
    with pytest.warns(ConvergenceWarning, match="2 of 2 fits did not converge"):
        table = run(channels(2), iter=40)
    assert not table["Converged"].any() and table["Warnings"].str.contains("effective sample size").all()


def test_a_subset_that_lacks_a_level_says_so():
    data = channels(2).assign(f=list("aabbcc" + "bbbccc"))
    with pytest.warns(BermWarning, match="'f' lacks a here"):
        table = fit_many("y | se(s) ~ f", data, by="channel", seed=1, executor=Inline())
    assert set(table.loc[table["Warnings"] != "", "channel"]) == {"c1"}


def test_models_are_compared_only_on_the_same_rows():
    data = channels(1).assign(x=np.arange(6) - 2.5, gappy=[np.nan, 1, 0, 2, 5, 1])
    slope = {"prior": NORMAL + prior("normal(0, 2)")}
    models = {"null": "y | se(s) ~ 1", **{x: {"formula": f"y | se(s) ~ {x}"} | slope for x in ("x", "gappy")}}
    with pytest.warns(BermWarning):
        table = fit_many(models, data, prior=NORMAL, compare=True, seed=1, executor=Inline())
    rows = table[table["Kind"] == "model"].set_index("Model")
    null = np.diag(data["s"] ** 2) + 1
    logs = [stats.multivariate_normal(cov=c).logpdf(data["y"]) for c in (null, null + 4 * np.outer(data.x, data.x))]
    assert rows.loc["x", "log_BF10"] == pytest.approx(logs[1] - logs[0], abs=1e-6)
    assert np.isnan(rows.loc["gappy", "log_BF10"]) and "cannot be compared" in rows.loc["gappy", "Error"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"formula": "Y | se(s) ~ 1"}, "Did you mean 'y'"),
        ({"hypotheses": "Intercpt = 0"}, "Intercpt"),
        ({"by": "Channel"}, "Did you mean 'channel'"),
        ({"variable": "b_intercept"}, "Did you mean 'b_Intercept'"),
        ({"itr": 10}, "Did you mean 'iter'"),
        ({"outcomes": ["s"]}, "both an outcome and a term"),
        ({"compare": True}, "two or more"),
        ({"workers": 0}, "workers"),
        ({"executor": "dask"}, "executor must be"),
        ({"formula": ["y ~ 1", "y~1"]}, "Two models"),
    ],
)
def test_a_mistake_is_refused_before_any_fit(changes, message):
    executor = Inline()
    with pytest.raises(BermError, match=message):
        run(channels(2), **{"executor": executor} | changes)
    assert not executor.tasks


def test_rows_without_a_subset_are_refused():
    with pytest.raises(BermError, match="'channel' is missing in row 1"):
        run(channels(2).assign(channel=[None] + ["a"] * 11))


def refitted(file, data, **changes):
    run(data, file=file, executor=(executor := Inline()), **changes)
    return len(executor.tasks)


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 2},
        {"iter": 1000},
        {"prior": prior("normal(0, 1.0000001)", class_="Intercept")},
        {"formula": "y | se(1.0000001 * s) ~ 1"},
        {"hypotheses": "Intercept = 0.1"},
        {"prob": 0.9},
        {"backend": "collapsed"},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_changed_call_is_fitted_again(tmp_path, change):
    assert [refitted(tmp_path / "run", channels(1), **one) for one in ({}, change, {})] == [1, 1, 0]


def test_only_changed_data_are_fitted_again(tmp_path):
    data, file = channels(3), tmp_path / "run"
    first = run(data, file=file, seed=None)
    pd.testing.assert_frame_equal(run(data, file=file, seed=None), first, check_exact=True)
    assert refitted(file, data.assign(unused=1), seed=first.attrs["seed"]) == 0
    data.loc[8, "y"] = np.nextafter(data.loc[8, "y"], 9)
    assert refitted(file, data, seed=None) == 1


CELLS = st.lists(st.none() | st.text("a7", max_size=2) | st.integers(0, 7), min_size=1, max_size=3)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(CELLS, CELLS)
def test_digests_are_equal_just_for_equal_cells(first, second):
    one, other = (digest(pd.DataFrame({"x": pd.Series(cells, dtype=object)})) for cells in (first, second))
    assert (one == other) == (first == second)


def test_a_digest_sees_the_order_of_levels_and_every_link():
    factors = [
        pd.Categorical(["a", "b"], levels, ordered) for levels in (["a", "b"], ["b", "a"]) for ordered in (False, True)
    ]
    values = [*(pd.DataFrame({"f": f}) for f in factors), berm.gaussian(), berm.gaussian(link_sigma="identity")]
    assert len(set(map(digest, values))) == 6


def test_foreign_newer_and_damaged_files_are_left_alone(tmp_path):
    text, database, newer, damaged = (tmp_path / name for name in "abcd")
    text.write_text("y,s\n1,2\n")
    for file in (newer, damaged):
        run(channels(1), file=file)
    damaged.write_bytes(damaged.read_bytes()[:5000])
    for file, statement in ((database, "CREATE TABLE fits (x)"), (newer, "PRAGMA user_version = 2")):
        (connection := sqlite3.connect(file)).execute(statement)
        connection.close()
    for file, message in ((text, "left as it is"), (database, "left as it is"), (newer, "newer"), (damaged, "Cannot")):
        before = file.read_bytes()
        with pytest.raises(BermError, match=message):
            run(channels(1), file=file)
        assert file.read_bytes() == before


def test_variances_in_se_are_refused_though_no_fit_is_sent_their_roots():
    with pytest.raises(berm.DataError, match="square of the column 'root'"):
        run(channels(3).assign(root=lambda data: np.sqrt(data.s)))


def test_a_change_deep_in_another_librarys_matrix_is_fitted_again(tmp_path):
    polars = pytest.importorskip("polars")
    data, matrices = channels(3), [np.eye(18), np.eye(18)]
    matrices[1][9, 9] = 4
    call = {"formula": berm.bf("y ~ fcor(V)", "sigma = 1"), "by": None, "iter": 400}
    counts = [refitted(tmp_path / "run", data, **call, data2={"V": polars.DataFrame(matrices[i])}) for i in (0, 1, 0)]
    assert counts == [1, 1, 0]


def test_a_digest_sees_the_last_digit_of_a_long_id():
    one, other = (digest(pd.Series([2**60 + last, None], dtype="Int64")) for last in (0, 1))
    assert one != other


def test_a_stray_cell_in_one_subset_does_not_make_a_factor_in_the_others():
    data = channels(2).assign(dose=["1", "2", "3"] * 3 + ["1", "2", "3 mg"])
    with pytest.raises(BermError, match="'3 mg' in row 12"):
        run(data, formula="y | se(s) ~ dose")


def test_blank_text_names_no_subset():
    with pytest.raises(BermError, match="'channel' is missing in row 1"):
        run(channels(2).assign(channel=[" "] + ["a"] * 11))


@pytest.mark.parametrize("file", [3, "", "a\0b"])
def test_a_file_must_be_a_path(file):
    with pytest.raises(berm.FileError, match="Expected the path"):
        run(channels(1), file=file)
