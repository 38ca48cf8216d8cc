"""What reaches a pipe, a terminal and a window."""

import io
import sys
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from made_fits import made_fit, rows
from matplotlib import pyplot

import berm
from berm import running


@pytest.fixture(scope="module")
def results():
    rng = np.random.default_rng(0)
    items = pd.DataFrame(rng.normal(size=(99, 1)) + rng.normal(0, 0.6, (99, 4)), columns=list("abcd"))
    chinese = rows().assign(f=np.resize(["甲", "乙"], 24))
    plain = [made_fit("y ~ x", rows()), berm.ttest_bf(items.a), berm.cfa("f =~ a + b + c + d", items, "ML")]
    return plain, made_fit("y ~ f", chinese)


def test_the_wording_of_reports_fits_cp1252(results):
    for result in results[0]:
        (str(berm.report(result)) + str(result)).encode("cp1252")
    assert "χ²(2, N = 99)" in berm.report(results[0][2]).markdown


@pytest.mark.parametrize(("encoding", "level"), [("cp1252", r"\u7532"), ("ascii", r"\u7532"), ("utf-8", "甲")])
def test_results_print_in_any_encoding(results, encoding, level, monkeypatch):
    plain, labelled = results
    for result in (labelled, berm.report(labelled), berm.emmeans(labelled, "f"), *map(berm.report, plain)):
        monkeypatch.setattr(sys, "stdout", output := io.TextIOWrapper(io.BytesIO(), encoding))
        print(result, flush=True)
        text = output.buffer.getvalue().decode(encoding)
        assert (level in text) == ("甲" in getattr(result, "markdown", "甲"))


@pytest.mark.parametrize(("is_terminal", "wanted"), [(True, True), (True, False), (False, True)])
def test_a_bar_is_drawn_only_on_a_terminal(is_terminal, wanted, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(running, "PROGRESS_DELAY", 0)
    berm.brm("y ~ x", rows(), seed=1, silent=1 if wanted else 2)
    assert bool(stream.getvalue()) == (is_terminal and wanted)


def test_show_hands_the_figure_to_pyplot_once_and_again_after_closing(monkeypatch):
    shown = []
    monkeypatch.setattr(pyplot, "show", lambda block: shown.append((pyplot.gcf(), len(pyplot.get_fignums()))))
    pyplot.close("all")
    figure = berm.mcmc_plot(made_fit("y ~ x", rows()))
    for _ in range(2):
        figure.show()
        figure.show()
        pyplot.close(figure)
    assert shown == [(figure, 1)] * 4


def test_the_package_knows_its_version():
    assert berm.__version__ == version("berm")
