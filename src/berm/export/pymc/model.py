"""A `ModelSpec` as a PyMC model."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from berm.design.groups import Grouping
from berm.design.names import level_names
from berm.export.pymc.maths import PYTENSOR, double
from berm.export.pymc.priors import Graph, add_priors, checked_approximation
from berm.export.pymc.response import observe
from berm.export.pymc.variables import named, pymc_name
from berm.maths import Tensor
from berm.model.derived import reported_coefficients
from berm.model.evaluation import FittedLikelihood
from berm.model.spec import ModelSpec
from berm.model.terms.groups import Groups


def model_to_sample(spec: ModelSpec) -> Graph:
    """The model with the cheapest form of its likelihood."""
    with pm.Model(model=None):
        graph = add_priors(spec, checked_approximation(spec))
        if not spec.prior_only:
            with np.errstate(all="ignore"):  # as in PyTensor, the branch that a row does not take may be undefined
                pm.Potential("y", FittedLikelihood(spec)(PYTENSOR, graph.values))
    return graph


def model_to_export(spec: ModelSpec) -> pm.Model:
    """The model with brms's names, and its response as an observed variable."""
    with pm.Model(model=None) as model:
        _, values, effects, _ = add_priors(spec, checked_approximation(spec))
        for name, weights in reported_coefficients(spec).items():
            named(name, sum(double(weight) * values[key] for key, weight in weights.items()))
        for name in spec.order:
            named(name, values[name])
        for term in spec.gaussian_terms:
            by_level = pt.stack(effects[term.name], axis=1)
            if isinstance(term, Groups):
                _label(model, term.grouping, by_level)
            else:
                named(term.name, by_level)
        if not spec.prior_only:
            observe(spec, values)
    return model


def _label(model: pm.Model, grouping: Grouping, effects: Tensor) -> None:
    """As in brms, one variable for each linear predictor that the grouping is in, by level and coefficient."""
    if grouping.copies > 1:
        effects = effects[np.arange(len(grouping.keys))[:, None], grouping.own_coefs]
    levels = pymc_name(f"{grouping.name}__level").replace(",", "_")  # nutpie splits the names of dimensions at commas
    model.add_coord(levels, level_names(grouping.levels))
    for prefix in dict.fromkeys(owner.prefix for owner in grouping.owners):
        own = {k: name for k, (owner, name) in enumerate(grouping.effects) if owner.prefix == prefix}
        name = pymc_name(f"{grouping.name}__{prefix}" if prefix else grouping.name)
        model.add_coord(coefs := f"{name}__coef".replace(",", "_"), list(own.values()))
        pm.Deterministic(f"r_{name}", effects[:, list(own)], dims=(levels, coefs))
