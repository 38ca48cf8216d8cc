"""The installed command, as a shell runs it."""

import json
import os
import signal
import subprocess
import sys
from importlib.metadata import version

import pandas as pd
import pytest

import berm
from berm_cli.commands import COMMANDS

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and pipes")


def test_a_pipeline_keeps_its_labels_in_an_ascii_locale(spawn, here):
    ascii_only = {"LC_ALL": "C", "PYTHONIOENCODING": "ascii"}
    data = pd.read_csv("erp.csv").rename(columns={"LPP": "größe", "type": "组别"}).replace({"positive": "schön"})
    data.to_csv("größe.csv", index=False)
    line = "fit 'größe ~ 组别' größe.csv --prior 'prior(normal(0, 5), coef = 组别schön)' --seed 1 --save ü.nc"
    code, out, err = spawn(line, **ascii_only)
    assert (code, err) == (0, "")
    fit = berm.brm("größe ~ 组别", data, prior=berm.prior("normal(0, 5)", coef="组别schön"), seed=1)
    assert out == f"{fit}\n"
    code, out, err = spawn("hypothesis ü.nc '组别schön = 0' --format json", **ascii_only)
    assert (code, err) == (0, "")
    (row,) = json.loads(out)
    assert "组别schön" in row["Hypothesis"]
    assert row["log_BF10"] == pytest.approx(berm.hypothesis(fit, "组别schön = 0").table["log_BF10"][0], rel=1e-9)


def test_a_short_run_is_written_and_saved_whatever_the_warning_filters(spawn):
    code, out, err = spawn("fit 'LPP ~ x' erp.csv --iter 40 --save new.nc --format json", PYTHONWARNINGS="ignore")
    assert code == 3
    assert [row["variable"] for row in json.loads(out)] == ["b_Intercept", "b_x", "sigma"]
    assert "berm: warning: The effective sample size" in err
    assert f"--seed {berm.load('new.nc').sampling.seed}" in err


@posix
def test_a_closed_pipe_is_quiet_and_the_fit_is_saved(spawn):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as pipe:
        code, _, err = spawn("fit 'LPP ~ x' erp.csv --seed 1 --save new.nc", stdout=pipe)
    assert (code, err) == (141, "")
    assert berm.load("new.nc").ndraws == 4000


@posix
def test_ctrl_c_leaves_no_traceback_and_no_file(start, here):
    pd.read_csv("erp.csv").assign(x=lambda data: data["x"].shift()).to_csv("gap.csv", index=False)
    before = set(here.iterdir())
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would pass on "ignore"
    process = start("fit 'LPP ~ x + (type | subj)' gap.csv --iter 400000 --quiet --save new.nc")
    signal.signal(signal.SIGINT, handler)
    with process:
        assert "warning" in process.stderr.readline()  # of the incomplete row: sampling is about to start
        process.send_signal(signal.SIGINT)
        assert process.communicate() == ("", "berm: interrupted\n")
    assert process.returncode == 130
    assert set(here.iterdir()) == before


@pytest.mark.parametrize("name", ["", *COMMANDS])
def test_help_imports_nothing_slow(spawn, name):
    code, out, err = spawn(f"{name} --help", PYTHONPROFILEIMPORTTIME="1")
    imported = {line.rpartition("|")[2].strip() for line in err.splitlines()}
    assert code == 0 and out.startswith(f"usage: berm {name}")
    assert "berm_cli.main" in imported
    assert not imported & {"berm", "numpy", "pandas"}


def test_python_m_berm_is_the_command():
    done = subprocess.run([sys.executable, "-m", "berm", "--version"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, f"berm {version('berm')}\n")
