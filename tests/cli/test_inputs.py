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
    assert "as a JSON table" in run("fit 'LPP ~ x' erp.csv --prior-table p.json").err
