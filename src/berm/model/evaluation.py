"""The log likelihood of a whole model, over all its responses."""

from collections.abc import Sequence
from dataclasses import replace

from berm.design.replay import pooled
from berm.families.base import Parameters
from berm.maths import Maths, Tensor, dot
from berm.model.likelihood import RowData
from berm.model.parameters import Values, correlation_root
from berm.model.spec import ModelSpec
from berm.model.terms import linear_predictors


def log_likelihood(
    m: Maths, spec: ModelSpec, distributions: Sequence[Parameters], values: Values, data: RowData
) -> Tensor:
    """Each row's, from each response's distribution."""
    responses = list(zip(spec.likelihoods, distributions, strict=True))
    if not spec.rescor:
        return sum(one.weighted(one.log_density(m, p, data), data) for one, p in responses)
    # Each response is normal given the standardised residuals of those before it.
    total, innovations = 0, list[Tensor]()
    for (one, p), row in zip(responses, correlation_root(m, spec.rescor.names, values), strict=True):
        given = Parameters(m, p.link, mu=p.mu + p.sigma * dot(row, innovations), sigma=p.sigma * row[-1])
        total = total + one.weighted(one.log_density(m, given, data), data)
        innovations.append((data.y(one.position) - given.mu) / given.sigma)
    return total


class FittedLikelihood:
    """Of all fitted rows together, as a function of the parameters and effects. Equal rows are computed once."""

    def __init__(self, spec: ModelSpec) -> None:
        design, self.counts = pooled(spec.design)
        self.spec = spec if design is spec.design else replace(spec, design=design)

    def __call__(self, m: Maths, values: Values) -> Tensor:
        spec, data = self.spec, RowData.fitted(self.spec.design, m.data)
        linear = linear_predictors(m, spec.terms, values)
        distributions = [one.distribution(m, linear, values, data) for one in spec.likelihoods]
        if spec.likelihoods[0].covariance is not None:
            return m.total(spec.likelihoods[0].log_density_in_turn(m, distributions[0], data))
        return m.total(log_likelihood(m, spec, distributions, values, data) * m.data(self.counts))
