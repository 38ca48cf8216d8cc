import arviz_stats
import pytest
from made_fits import made_fit, rows
from numpy.testing import assert_allclose, assert_array_equal

from berm import as_draws_df, diagnostics


def test_the_tree_holds_the_fit_and_arviz_reads_it():
    fit = made_fit("y ~ x + (x | g)", rows(), stats={"energy": rows(1000).x.to_numpy().reshape(4, 250)})
    assert set(fit.idata.children) == {"posterior", "sample_stats", "observed_data"}
    posterior = fit.idata["posterior"]
    assert_array_equal(posterior["r_g"].sel(g__level="b", g__coef="x").values.ravel(), as_draws_df(fit)["r_g[b,x]"])
    assert_array_equal(fit.idata["observed_data"]["y"], rows().y)
    assert_allclose(arviz_stats.rhat(fit.idata)["b_x"].item(), diagnostics(fit).loc["b_x", "Rhat"])
    with pytest.raises(ValueError, match="read-only"):
        posterior["b_x"].values[0, 0] = 0


def test_awkward_names_and_no_phantom_sigma():
    data = rows().assign(**{"a/b": rows().g, "chain": rows().f})
    tree = made_fit("I(y / 2) | se(s) ~ 1 + (1 | `a/b`) + (1 | chain)", data).idata
    assert {"r_aDb", "r_chain"} <= set(tree["posterior"])
    assert "sigma" not in tree["posterior"]
