import os
import shlex
import shutil
import subprocess
import sysconfig
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import berm
from berm_cli.main import main


class Run(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """Data, and two fits made by the library: one sound, and one far too short."""
    folder, rng = tmp_path_factory.mktemp("files"), np.random.default_rng(1)
    erp = berm.datasets.simulate_erp(12, 8, sd_intercept=3).assign(x=rng.normal(size=96).round(2))
    erp.round(3).to_csv(folder / "erp.csv", index=False)
    ill, well = rng.integers(30, 80, (2, 12))
    tp, tn = rng.binomial(ill, rng.beta(16, 4, 12)), rng.binomial(well, rng.beta(18, 2, 12))
    counts = {"study": [f"s{i}" for i in range(12)], "TP": tp, "FN": ill - tp, "TN": tn, "FP": well - tn}
    pd.DataFrame(counts).assign(kit=["a", "b"] * 6).to_csv(folder / "counts.csv", index=False)
    model = {"formula": "LPP ~ type + (1 | subj)", "data": folder / "erp.csv", "prior": berm.prior("normal(0, 5)")}
    berm.brm(**model, seed=1).save(folder / "fit.nc")
    with pytest.warns(berm.ConvergenceWarning):
        berm.brm(**model, seed=1, iter=40).save(folder / "short.nc")
    return folder


@pytest.fixture
def here(files, tmp_path, monkeypatch):
    """The working folder, with its own copy of `files`."""
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run(here, capsys):
    """Runs a command line in this process."""
    return lambda line: Run(main(shlex.split(line)), *capsys.readouterr())


@pytest.fixture
def start(here):
    """Starts the installed command."""
    command = shutil.which("berm", path=sysconfig.get_path("scripts"))

    def start(line, stdout=subprocess.PIPE, **environment):
        arguments = [command, *shlex.split(line)]
        settings = {"stderr": subprocess.PIPE, "encoding": "utf-8", "env": os.environ | environment}
        return subprocess.Popen(arguments, stdout=stdout, **settings)

    return start


@pytest.fixture
def spawn(start):
    """Runs the installed command to its end."""

    def spawn(line, **settings):
        with start(line, **settings) as process:
            out, err = process.communicate()
        return Run(process.returncode, out, err)

    return spawn
