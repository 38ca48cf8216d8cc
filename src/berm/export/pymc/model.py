"""A `ModelSpec` as a PyMC model."""

from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from berm.design.design import Design
from berm.design.names import level_names
from berm.design.replay import subset
from berm.export.pymc.effects import GroupEffects
from berm.export.pymc.maths import PYTENSOR
from berm.export.pymc.pilot import make_pilot
from berm.export.pymc.response import observe, row_log_likelihood
from berm.export.pymc.variables import Tensor, double, ordered_vector, parameter, parameter_vector, product, pymc_name
from berm.model.derived import nonlinear_variables, reported_coefficients
from berm.model.likelihood import linear_columns, pooled
from berm.model.names import sd_name, suffixed, threshold_names
from berm.model.spec import ModelSpec


class Graph(NamedTuple):
    """A model, and the quantities in it that a fit keeps."""

    model: pm.Model
    parameters: dict[str, Tensor]  # the spec's `distributions` and `cors`
    effects: list[list[Tensor]]  # for each grouping and coef, by level


def model_to_sample(spec: ModelSpec) -> Graph:
    """The model with the cheapest form of its likelihood."""
    graph, beta = _priors(spec)
    if spec.prior_only:
        return graph
    with graph.model:
        if spec.design.fcor is not None:
            observe(spec, _linear(spec, spec.design, graph, beta), graph.parameters)
        elif spec.is_gaussian and spec.design.se is None:
            pm.Potential("y", _log_likelihood_of_cells(spec, graph, beta))
        else:
            design, counts = pooled(spec.design)
            rows = row_log_likelihood(spec, design, _linear(spec, design, graph, beta), graph.parameters)
            pm.Potential("y", pt.sum(rows * counts if (counts > 1).any() else rows))
    return graph


def _log_likelihood_of_cells(spec: ModelSpec, graph: Graph, beta: Tensor) -> Tensor:
    """Normal rows with the same predictors and levels count only through their mean and their scatter about it."""
    design, sigma = spec.design, graph.parameters["sigma"]
    y = spec.family.to_normal(design.y) - sum(design.observed[offset] for offset in design.predictors[0].side.offsets)
    predictors = np.column_stack([design.x, *design.z, *design.codes, np.zeros(len(y))])
    _, first, cells, counts = np.unique(predictors, True, True, True, axis=0)
    means = y[first] + np.bincount(cells, y - y[first][cells]) / counts
    (fitted,) = _linear(spec, subset(design, first), graph, beta)
    squares = double(((y - means[cells]) ** 2).sum()) + (double(counts) * (means - fitted) ** 2).sum()
    constant = len(y) * np.log(2 * np.pi) / 2 + spec.family.log_scale * spec.family.to_normal(design.y).sum()
    return -double(len(y)) * pt.log(sigma) - squares / (2 * sigma**2) - double(constant)


def model_to_export(spec: ModelSpec) -> pm.Model:
    """The model with brms's names, and its response as an observed variable."""
    graph, beta = _priors(spec)
    values = graph.parameters
    reported = {
        name: sum(double(weight) * values[key] for key, weight in weights.items())
        for name, weights in reported_coefficients(spec).items()
    }
    with graph.model as model:
        for name, value in (reported | values | nonlinear_variables(PYTENSOR, spec, values)).items():
            if pymc_name(name) not in model.named_vars:
                pm.Deterministic(pymc_name(name), pt.cast(value, "float64"))
        for g in range(len(graph.effects)):
            _name_effects(spec, graph, g)
        if not spec.prior_only:
            observe(spec, _linear(spec, spec.design, graph, beta), values)
    return model


def _name_effects(spec: ModelSpec, graph: Graph, g: int) -> None:
    """One variable for each linear predictor that the grouping is in, by level and coefficient."""
    grouping = spec.design.groupings[g]
    effects = pt.stack(graph.effects[g], axis=1)
    if grouping.by_codes is not None:
        effects = effects[np.arange(len(grouping.keys))[:, None], grouping.own_coefs]
    levels = pymc_name(f"{grouping.name}__level").replace(",", "_")  # nutpie splits the names of dimensions at commas
    graph.model.add_coord(levels, level_names(grouping.levels))
    for prefix in dict.fromkeys(owner.prefix for owner in grouping.owners):
        own = {k: name for k, (owner, name) in enumerate(grouping.effects) if owner.prefix == prefix}
        name = pymc_name(f"{grouping.name}__{prefix}" if prefix else grouping.name)
        graph.model.add_coord(coefs := f"{name}__coef".replace(",", "_"), list(own.values()))
        pm.Deterministic(f"r_{name}", effects[:, list(own)], dims=(levels, coefs))


def _priors(spec: ModelSpec) -> tuple[Graph, Tensor]:
    """The model without its likelihood, and its vector of coefficients."""
    pilot = make_pilot(spec)
    with pm.Model(model=None) as model:
        beta = parameter_vector("coefficients", spec.coefficients, spec, pilot)
        vectors = [(spec.coefficients, beta), (spec.sds, parameter_vector("sds", spec.sds, spec, pilot))]
        thresholds = []
        for response in spec.design.responses if spec.family.response == "ordinal" else ():
            names, make = threshold_names(response), ordered_vector if spec.ordered else parameter_vector
            thresholds.append(make(suffixed("thresholds", response.name), names, spec, pilot))
            vectors.append((tuple(names), thresholds[-1]))
        placed = {name for names, _ in vectors for name in names}
        shares = tuple(name for name in spec.auxiliaries if name not in placed and name not in spec.dpars)
        vectors.append((shares, parameter_vector("shares", shares, spec, pilot)))
        parameters = {name: vector[i] for names, vector in vectors for i, name in enumerate(names)}
        effects: dict[int, list[Tensor]] = {}
        for g, grouping in sorted(enumerate(spec.design.groupings), key=lambda item: item[1].cov is None):
            group = GroupEffects(spec, pilot, g, beta, pt.concatenate(thresholds) if thresholds else None, effects)
            effects[g] = [group.add(parameters[sd_name(grouping, k)]) for k in range(len(grouping.coefs))]
            parameters |= group.cors
        parameters |= {name: parameter(name, spec, pilot) for name in spec.dpars}
    return Graph(model, parameters, [effects[g] for g in sorted(effects)]), beta


def _linear(spec: ModelSpec, design: Design, graph: Graph, beta: Tensor) -> list[Tensor]:
    """The coefficients' and group effects' part of each linear predictor, in the rows of `design`."""
    x, parts = design.x - spec.design.centres, {}
    for one in design.predictors:
        columns = linear_columns(one)
        own = beta if len(columns) == x.shape[1] else beta[one.start : one.columns.stop]
        parts[one] = product(x[:, columns], beta[np.array(columns, int)] if one.monotonic else own)
    for grouping, z, codes, effects in zip(design.groupings, design.z, design.codes, graph.effects, strict=True):
        for k, (column, effect) in enumerate(zip(z.T, effects, strict=True)):
            term = effect[codes] if (column == 1).all() else effect[codes] * np.ascontiguousarray(column)
            parts[grouping.effect_of(k)[0]] += term
    return list(parts.values())
