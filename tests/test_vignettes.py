import os
import subprocess
import sys
from pathlib import Path

import pytest

VIGNETTES = sorted((Path(__file__).parents[1] / "vignettes").glob("*.py"))


def test_the_vignettes_are_found():
    assert {"erp", "meta_analysis", "accuracy", "reaction_times", "ratings"} <= {path.stem for path in VIGNETTES}


@pytest.mark.parametrize("path", VIGNETTES, ids=lambda path: path.stem)
def test_a_vignette_runs_without_a_berm_warning_and_saves_figures(path, tmp_path):
    run = subprocess.run(
        [sys.executable, str(path)],
        cwd=tmp_path,
        env=os.environ | {"PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
    )
    assert run.returncode == 0, run.stderr
    assert "BermWarning" not in run.stderr and "ConvergenceWarning" not in run.stderr, run.stderr
    assert len(run.stdout.splitlines()) > 10
    figures = list((tmp_path / "figures").glob("*.png"))
    assert figures and all(figure.stat().st_size > 5000 for figure in figures)
