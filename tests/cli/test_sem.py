import json

import numpy as np
import pandas as pd
import pytest

import berm

MODEL = "f =~ x1 + x2 + x3; y ~ b*f"


@pytest.fixture
def files(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("sem"), np.random.default_rng(1)
    values = rng.normal(rng.normal(size=(150, 1)), 0.7, (150, 4)).round(2)
    pd.DataFrame(values, columns=["x1", "x2", "x3", "y"]).to_csv(folder / "items.csv", index=False)
    (folder / "model.txt").write_text("# the items\n" + MODEL.replace("; ", "\n"))
    return folder


def test_ml_gives_the_librarys_numbers_from_a_text_or_a_file(run):
    fit = berm.sem(MODEL, "items.csv", "MLR", std_lv=True)
    assert run(f"sem '{MODEL}' items.csv --estimator MLR --std-lv").out == f"{fit}\n"
    line = "sem model.txt items.csv --estimator MLR --std-lv --format json"
    assert [row["est"] for row in json.loads(run(line).out)] == pytest.approx(list(fit.parameters.est))
    measures = {row["measure"]: row["value"] for row in json.loads(run(f"{line} --table fit_measures").out)}
    assert measures["chisq.scaled"] == pytest.approx(fit.fit_measures["chisq.scaled"])


def test_a_saved_model_serves_the_other_commands(run, here):
    first = run("sem model.txt items.csv --seed 1 --prior 'prior(normal(0, 2), coef = b)' --save sem.nc")
    assert first.code == 0 and run("summary sem.nc").out == first.out
    assert "normal(0, 2)" in run("summary sem.nc --table priors").out
    assert run("summary sem.nc --table scores --format csv").out.startswith("row,f.Estimate,f.Est.Error")
    assert json.loads(run("hypothesis sem.nc 'b > 0' --format json").out)[0]["Post.Prob"] > 0.99
    assert "posterior predictive" in run("report sem.nc").out
    assert run("plot sem.nc path_diagram -o paths.png").code == 0 and (here / "paths.png").stat().st_size > 5000
    for line in ("predict sem.nc", "plot sem.nc pp_check -o check.png", "plot sem.nc sroc -o check.png"):
        refused = run(line)
        assert refused.code == 2 and "Traceback" not in refused.err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("sem absent.txt items.csv", "no such file"),
        ("sem model.txt items.csv --estimator ML --save sem.nc", "--save needs --estimator bayes"),
        ("sem model.txt items.csv --estimator ML --table draws", "draws"),
        ("sem 'f =~ x1 + x2 + x4' items.csv", "x4"),
    ],
)
def test_a_mistake_is_named(run, line, cause):
    refused = run(line)
    assert refused.code == 2 and cause in refused.err
