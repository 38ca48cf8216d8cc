"""Non-linear formulas that are sums, which the collapsed engine treats as linear."""

import numpy as np
import pytest
from berm.engines.guided.rows import RowLikelihood
from berm.engines.guided.summed import SummedRows, is_summed
from dense import simulate

from berm import bf, prior
from berm.model.spec import make_spec


def spec_of(expression, *more):
    formula = bf(f"y ~ {expression}", "a ~ x + (1 | p | subj) + (x | item)", "b ~ 1 + (1 | p | subj)", *more, nl=True)
    return make_spec(formula, simulate(1), "student", [prior("normal(0, 1)", nlpar=name) for name in "ab"])


@pytest.mark.parametrize("expression", ["a + b * x", "(a - 2 * b) / exp(x) - -a", "x^2 * (a + b) - b * inv_logit(x)"])
def test_the_likelihood_is_unchanged(expression):
    spec, rng = spec_of(expression), np.random.default_rng(1)
    assert is_summed(spec)
    general, summed = RowLikelihood(spec), SummedRows(spec)
    values = rng.uniform(1, 3, (len(general.names), 5))
    effects = [rng.normal(size=(len(g.coefs), len(g.levels), 5)) for g in spec.design.groupings]
    np.testing.assert_allclose(*(rows(rows.linear(values, effects), values[rows.direct]) for rows in (general, summed)))


@pytest.mark.parametrize("expression", ["a * b", "a + b + x", "a + x / b", "a + abs(b)", "a + b^2", "a * (1 + b)"])
def test_anything_else_takes_the_general_route(expression):
    assert not is_summed(spec_of(expression))
    assert not is_summed(spec_of("a + b * x", "sigma ~ x"))
