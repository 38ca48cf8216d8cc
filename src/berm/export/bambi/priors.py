"""A model's priors as Bambi's.

Each is a `dist=` callable, which Bambi calls with the term's name while it builds its PyMC model. They depend on each
other in an order that is not Bambi's, so each variable is made on first use.
"""

from collections.abc import Sequence
from typing import Any

import bambi as bmb
import pymc as pm
import pytensor.tensor as pt

from berm.export.bambi.family import thresholds
from berm.export.pymc.effects import GroupEffects
from berm.export.pymc.pilot import make_pilot
from berm.export.pymc.variables import Tensor, double, ordered_vector, parameter, pymc_name
from berm.model.derived import reported_coefficients
from berm.model.names import sd_name
from berm.model.spec import ModelSpec


def zero_prior() -> bmb.Prior:
    return bmb.Prior("constant(0)", dist=lambda name, **_: pm.Deterministic(name, double(0)))


class Priors:
    def __init__(self, spec: ModelSpec) -> None:
        self.spec, self.pilot = spec, make_pilot(spec)
        self._reported = reported_coefficients(spec)
        self._thresholds = thresholds(spec)
        self._groups: dict[int, tuple[pm.Model, GroupEffects, list[Tensor]]] = {}

    def of_variable(self, name: str) -> bmb.Prior:
        """For a variable under brms's name. An intercept or a threshold is moved from the predictors' means to zero."""
        weights = self._reported.get(name, {name: 1.0})
        if name in weights:
            return bmb.Prior(self._label(name), dist=lambda *_, **__: self._parameter(name))

        def uncentred(label: str, **_: Any) -> Tensor:
            return pm.Deterministic(label, sum(double(w) * self._parameter(part) for part, w in weights.items()))

        return bmb.Prior(f"centred {self._label(next(iter(weights)))}", dist=uncentred)

    def of_effect(self, g: int, k: int) -> bmb.Prior:
        """Bambi's group terms are independent. These become correlated by drawing on the same offsets."""
        grouping = self.spec.design.groupings[g]
        is_alone = range(k, k + 1) in grouping.blocks
        return bmb.Prior(
            "Normal" if is_alone else f"Normal with lkj({self.spec.lkj(grouping):g}) correlations",
            dist=lambda name, sigma, dims: pm.Deterministic(name, self._effect(g, k), dims=dims),
            sigma=self.of_variable(sd_name(grouping, k)),
        )

    def _label(self, name: str) -> str:
        prior = self.spec.distributions[name]
        return f"{prior} on [{prior.lower:g}, {prior.upper:g}]" if prior.is_bounded else str(prior)

    def _parameter(self, name: str) -> Tensor:
        model = pm.modelcontext(None)
        if pymc_name(name) not in model.named_vars:
            if self.spec.ordered and name in self._thresholds:
                vector = ordered_vector("thresholds", self._thresholds, self.spec, self.pilot)
                for k, threshold in enumerate(self._thresholds):
                    pm.Deterministic(threshold, vector[k])
            else:
                parameter(name, self.spec, self.pilot)
        return model[pymc_name(name)]

    def _vector(self, names: Sequence[str]) -> Tensor:
        return pt.as_tensor([self._parameter(name) for name in names])

    def _effect(self, g: int, k: int) -> Tensor:
        model, grouping = pm.modelcontext(None), self.spec.design.groupings[g]
        if g not in self._groups or self._groups[g][0] is not model:  # Bambi may build its model more than once
            beta = self._vector(self.spec.coefficients)
            cuts = self._vector(self._thresholds) if self._thresholds else None
            outer = {
                h: [self._effect(h, j) for j in range(len(self.spec.design.groupings[h].coefs))]
                for h in dict.fromkeys(parent.grouping for parent in self.pilot.groups[g].parents)
            }
            self._groups[g] = model, GroupEffects(self.spec, self.pilot, g, beta, cuts, outer), []
        _, group, effects = self._groups[g]
        while len(effects) <= k:
            effects.append(group.add(self._parameter(sd_name(grouping, len(effects)))))
        for name, correlation in group.cors.items():
            if pymc_name(name) not in model.named_vars:
                pm.Deterministic(pymc_name(name), correlation)
        return effects[k]
