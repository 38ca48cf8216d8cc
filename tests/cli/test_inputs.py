"""Matrices, tables of priors and new data from files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import berm


@pytest.mark.parametrize("name", ["A.csv", "A.xlsx"])
def test_a_matrix_may_be_labelled_by_numbers(run, name):
    data = berm.read_data("erp.csv")
    data.assign(subj=data["subj"].str[1:].astype(int)).to_csv("numbered.csv", index=False)
    ids = list(range(12, 0, -1))
    matrix = pd.DataFrame(np.diag(np.array(ids, float)), ids, ids)
    matrix.to_csv("A.csv")
    matrix.to_excel("A.xlsx", engine="xlsxwriter")
    run(f"fit 'LPP ~ (1 | gr(subj, cov = A))' numbered.csv --data2 A={name} --seed 1 --iter 40 --save new.nc")
    np.testing.assert_array_equal(berm.load("new.nc").spec.design.groupings[0].cov, np.diag(np.arange(1.0, 13)))


def test_new_data_keep_the_spelling_of_fitted_ids(run):
    noise = np.random.default_rng(1).normal(size=30)
    data = {"id": np.repeat(["1.1", "1.10", "pilot"], 10), "y": np.repeat([0, 100, 50], 10) + noise}
    berm.brm("y ~ factor(id)", data, seed=1).save("ids.nc")
    Path("new.csv").write_text("id\n1.10\n")
    (row,) = json.loads(run("predict ids.nc --newdata new.csv --method epred --format json").out)
    assert row["Estimate"] == pytest.approx(data["y"][10:20].mean(), abs=0.1)


def test_a_table_of_priors_may_be_json(run):
    rows = json.loads(run("priors 'LPP ~ x' erp.csv --format json").out)
    Path("p.json").write_text(json.dumps([row | {"prior": "normal(0, 3)"} for row in rows if row["coef"] == "x"]))
    assert "normal(0, 3)" in run("fit 'LPP ~ x' erp.csv --prior-table p.json --seed 1 --table priors").out
    Path("p.json").write_text("[{")
    assert "as JSON" in run("fit 'LPP ~ x' erp.csv --prior-table p.json").err


def test_further_columns_are_kept_or_supplied(run):
    fit = "fit 'LPP ~ x' erp.csv --seed 1"
    assert "--keep needs --save" in run(f"{fit} --keep type").err
    run(f"{fit} --save bare.nc")
    run(f"{fit} --save kept.nc --keep type")
    check = "pp_check --type stat_grouped --group type --ndraws 5 -o check.svg"
    assert "--keep" in run(f"plot bare.nc {check}").err
    assert run(f"plot bare.nc {check} --data erp.csv").code == run(f"plot kept.nc {check}").code == 0


def test_predictions_are_numbered_whatever_the_index_was(run):
    data = pd.DataFrame({"y": [1.0, None, 2, 4, 3]}, list("abcde"))
    with pytest.warns(berm.BermWarning):
        berm.brm("y ~ 1", data, seed=1).save("lettered.nc")
    assert [row["row"] for row in json.loads(run("predict lettered.nc --format json").out)] == [1, 3, 4, 5]


def test_what_r_would_read_otherwise_must_be_spelled_out(run):
    Path("d.csv").write_text("y,dose\n1,a\n2,b\n4,c\n3,a\n")
    assert "link" in run("priors 'y ~ dose' d.csv --family 'Gamma()'").err
    assert run("priors 'y ~ dose' d.csv --contrast 'dose=c(-1, 0, 1)'").code == 2
    out = run("priors 'y ~ dose' d.csv --contrast 'dose=contrasts(c(-1, 0, 1), how.many = 1)' --format json").out
    assert [row["coef"] for row in json.loads(out) if row["coef"]] == ["dose1"]
