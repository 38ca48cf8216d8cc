"""A model's priors as Bambi's.

Each is a `dist=` callable, which Bambi calls with the term's name while it builds its PyMC model. They depend on each
other in an order that is not Bambi's, so the first call makes them all.
"""

from typing import Any

import bambi as bmb
import pymc as pm

from berm.export.pymc.maths import double
from berm.export.pymc.priors import Graph, add_priors, checked_approximation
from berm.export.pymc.variables import named, pymc_name
from berm.maths import Tensor
from berm.model.derived import reported_coefficients
from berm.model.spec import ModelSpec
from berm.model.terms.groups import Groups


def zero_prior() -> bmb.Prior:
    return bmb.Prior("constant(0)", dist=lambda name, **_: pm.Deterministic(name, double(0)))


class Priors:
    def __init__(self, spec: ModelSpec) -> None:
        self.spec, self._near, self._reported = spec, checked_approximation(spec), reported_coefficients(spec)
        self._graph: Graph | None = None

    def graph(self) -> Graph:
        """For the model on the context stack. Bambi may build its model more than once."""
        if self._graph is None or self._graph.model is not pm.modelcontext(None):
            self._graph = add_priors(self.spec, self._near, as_vectors=False)
            for name in self.spec.order:
                named(name, self._graph.values[name])
        return self._graph

    def of_variable(self, name: str) -> bmb.Prior:
        """For a variable under brms's name. An intercept or a threshold is moved from the predictors' means to zero."""
        weights = self._reported.get(name, {name: 1.0})
        if name in weights:
            return bmb.Prior(self._label(name), dist=lambda *_, **__: self.graph().model[pymc_name(name)])

        def uncentred(label: str, **_: Any) -> Tensor:
            return pm.Deterministic(label, sum(double(w) * self.graph().values[part] for part, w in weights.items()))

        return bmb.Prior(f"centred {self._label(next(iter(weights)))}", dist=uncentred)

    def of_effect(self, term: Groups, k: int) -> bmb.Prior:
        """Bambi's group terms are independent. These become correlated by drawing on the same offsets."""
        cors = next(names for block, names in term.cors.items() if k in block)
        return bmb.Prior(
            f"Normal with {self.spec.cor_priors[cors[0]]} correlations" if cors else "Normal",
            dist=lambda name, sigma, dims: pm.Deterministic(name, self.graph().effects[term.name][k], dims=dims),
            sigma=self.of_variable(term.sds[k]),
        )

    def _label(self, name: str) -> str:
        prior = self.spec.distributions[name]
        return f"{prior} on [{prior.lower:g}, {prior.upper:g}]" if prior.is_bounded else str(prior)
