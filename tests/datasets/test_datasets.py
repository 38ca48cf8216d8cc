import numpy as np
import pytest
from made_fits import RESULTS
from numpy.testing import assert_allclose

from berm import BermError, datasets


def test_bcg_has_metafors_effect_sizes_and_distinct_labels():
    trials = datasets.bcg()
    for name, values in RESULTS["bcg"].items():
        assert_allclose(trials[name], values, atol=1e-9)
    assert trials.study.is_unique


def test_the_erp_design_is_balanced_and_seeded():
    erp = datasets.simulate_erp()
    assert list(erp.columns) == ["subj", "group", "type", "LPP"]
    assert erp.groupby(["subj", "type"], observed=True).size().tolist() == [30] * 160
    assert erp.groupby("group", observed=True).subj.nunique().tolist() == [40, 40]
    assert erp.equals(datasets.simulate_erp())
    assert not erp.equals(datasets.simulate_erp(seed=2))


def test_the_erp_parameters_mean_what_they_say():
    erp = datasets.simulate_erp(20_000, 2, group_effect=0.7, sigma=0)
    neutral, positive = erp.LPP.to_numpy().reshape(2, -1, 2).transpose(2, 0, 1)
    level, slope = (neutral + positive) / 2, positive - neutral
    assert_allclose(level.mean(axis=1), [2.65, 3.35], atol=4 * 1.5 / 100)
    assert_allclose(slope.mean(axis=1), [3, 2], atol=4 * 0.8 / 100)
    assert_allclose([level[0].std(), slope[0].std(), np.corrcoef(level[0], slope[0])[0, 1]], [1.5, 0.8, 0.3], atol=0.04)


@pytest.mark.parametrize("options", [{"people": 7}, {"trials": 0}, {"cor": 2}, {"sigma": -1}])
def test_impossible_experiments_are_refused(options):
    with pytest.raises(BermError, match=next(iter(options))):
        datasets.simulate_erp(**options)
