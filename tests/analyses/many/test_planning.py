import numpy as np
import pytest
from many_jobs import Inline
from scipy import stats

from berm import BermError, BermWarning, design_analysis, prior

EFFECT = 0.2


def study(size, seed):
    return {"y": [np.random.default_rng(seed).normal(EFFECT, size**-0.5)], "s": [size**-0.5]}


def analysed(simulate=study, **changes):
    arguments = {"sizes": [200, 20], "hypotheses": "Intercept = 0", "threshold": 3, "nsim": 60, "seed": 1}
    arguments |= {"prior": prior("normal(0, 1)", class_="Intercept"), "executor": Inline(), "silent": 2}
    return design_analysis("y | se(s) ~ 1", simulate, **arguments | changes)


def exact_chance(size, factor):
    """Of BF10 >= factor, where log BF10 = (z² n / (n + 1) - log(n + 1)) / 2."""
    return stats.ncx2.sf((2 * np.log(factor) + np.log(size + 1)) * (size + 1) / size, 1, size * EFFECT**2)


def test_the_chances_match_the_closed_form():
    result = analysed()
    assert list(result.table["Size"]) == [20, 200]
    for row in result.table.to_dict("records"):
        for side, chance in (("H1", exact_chance(row["Size"], 3)), ("H0", 1 - exact_chance(row["Size"], 1 / 3))):
            test = stats.binomtest(round(60 * row[side]), 60, chance)
            assert test.pvalue > 0.001
            assert (row[f"{side}.Lower"], row[f"{side}.Upper"]) == pytest.approx(tuple(test.proportion_ci()))
        assert row["H1"] + row["H0"] + row["Undecided"] == pytest.approx(1)
    assert "BF10 >= 3" in repr(result)
    assert list(result.plot().axes[0].lines[0].get_ydata()) == list(result.table["H1"])


def test_a_failed_study_counts_against_the_design():
    def simulate(size, seed):
        return {"y": [np.random.default_rng(seed).normal(3, 0.1)], "s": [0.1 if size > 1 else -1]}

    with pytest.warns(BermWarning, match="2 of 4 fits failed"):
        table = analysed(simulate, sizes=[1, 2], nsim=2).table
    assert list(table["Failed"]) == [1, 0] and list(table["H1"]) == [0, 1]


def test_more_simulations_reuse_the_earlier_ones(tmp_path):
    analysed(nsim=2, file=tmp_path / "run")
    analysed(nsim=3, file=tmp_path / "run", executor=(executor := Inline()))
    assert len(executor.tasks) == 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"prior": prior("", class_="Intercept")}, "flat"),
        ({"simulate": lambda size, seed: study(size, 1)}, "same data"),
        ({"threshold": 0.1}, "above 1"),
        ({"sizes": [2.5]}, "whole number"),
        ({"hypotheses": []}, "at least one"),
    ],
)
def test_a_hopeless_analysis_is_refused(changes, message):
    with pytest.raises(BermError, match=message):
        analysed(**changes)
