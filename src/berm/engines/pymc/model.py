"""A `ModelSpec` as a PyMC model."""

from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from berm.arrays import Array
from berm.design.names import level_names
from berm.engines.pymc.effects import GroupEffects
from berm.engines.pymc.pilot import make_pilot
from berm.engines.pymc.variables import Tensor, double, parameter, parameter_vector, product, pymc_name
from berm.model.spec import ModelSpec, sd_name

LIKELIHOODS = {"gaussian": "Normal", "lognormal": "LogNormal"}


class Graph(NamedTuple):
    """A model, and the quantities in it that a fit keeps."""

    model: pm.Model
    parameters: dict[str, Tensor]  # the spec's coefficients, sds, cors and sigma
    effects: list[list[Tensor]]  # for each grouping and coef, by level


def model_to_sample(spec: ModelSpec) -> Graph:
    """The model with the cheapest form of its likelihood."""
    graph, beta = _priors(spec)
    if spec.prior_only:
        return graph
    design, y = spec.design, spec.family.to_normal(spec.design.y)
    with graph.model:
        if design.se is not None:
            pm.Normal("y", _mean(spec, graph, beta), _residual_sd(spec, graph), observed=y)
            return graph
        # Rows with the same predictors and levels count only through their mean and their scatter about it.
        predictors = np.column_stack([design.x, *design.z, *design.codes])
        _, first, cells, counts = np.unique(predictors, True, True, True, axis=0)
        means = y[first] + np.bincount(cells, y - y[first][cells]) / counts
        squares = ((y - means[cells]) ** 2).sum() + (counts * (means - _mean(spec, graph, beta, first)) ** 2).sum()
        sigma = graph.parameters["sigma"]
        pm.Potential("y", -len(y) * pt.log(sigma) - squares / (2 * sigma**2))
    return graph


def model_to_export(spec: ModelSpec) -> pm.Model:
    """The model with brms's names, and its response as an observed variable."""
    graph, beta = _priors(spec)
    with graph.model as model:
        if spec.design.predictors[0].centred:
            pm.Deterministic("b_Intercept", beta[0] - (spec.design.centres * beta).sum())
        for name, value in graph.parameters.items():
            if pymc_name(name) not in model.named_vars:
                pm.Deterministic(pymc_name(name), value)
        for grouping, effects in zip(spec.design.groupings, graph.effects, strict=True):
            name = pymc_name(grouping.name).replace(",", "_")  # nutpie splits the names of dimensions at commas
            coords = {f"{name}__level": level_names(grouping.levels), f"{name}__coef": grouping.coefs}
            model.add_coords(coords)
            pm.Deterministic(pymc_name(f"r_{grouping.name}"), pt.stack(effects, axis=1), dims=tuple(coords))
        if not spec.prior_only:
            model.add_coord("row", spec.design.kept)
            likelihood = getattr(pm, LIKELIHOODS[spec.family.name])
            likelihood("y", _mean(spec, graph, beta), _residual_sd(spec, graph), observed=spec.design.y, dims="row")
    return model


def _priors(spec: ModelSpec) -> tuple[Graph, Tensor]:
    """The model without its likelihood, and its vector of coefficients."""
    pilot = make_pilot(spec)
    with pm.Model(model=None) as model:
        beta = parameter_vector("coefficients", spec.coefficients, spec, pilot)
        sds = parameter_vector("sds", spec.sds, spec, pilot)
        parameters = {name: beta[i] for i, name in enumerate(spec.coefficients)}
        parameters |= {name: sds[i] for i, name in enumerate(spec.sds)}
        effects = []
        for g, grouping in enumerate(spec.design.groupings):
            group = GroupEffects(spec, pilot, g, beta)
            effects.append([group.add(parameters[sd_name(grouping, k)]) for k in range(len(grouping.coefs))])
            parameters |= group.cors
        if spec.has_sigma:
            parameters["sigma"] = parameter("sigma", spec, pilot)
    return Graph(model, parameters, effects), beta


def _mean(spec: ModelSpec, graph: Graph, beta: Tensor, rows: Array | slice = slice(None)) -> Tensor:
    mean = product(spec.centred_x[rows], beta)
    for z, codes, effects in zip(spec.design.z, spec.design.codes, graph.effects, strict=True):
        for column, effect in zip(z[rows].T, effects, strict=True):
            mean = mean + effect[codes[rows]] * np.ascontiguousarray(column)
    return mean


def _residual_sd(spec: ModelSpec, graph: Graph) -> Tensor:
    se, sigma = spec.design.se, graph.parameters.get("sigma")
    if se is None:
        return sigma
    return double(se) if sigma is None else pt.sqrt(se**2 + sigma**2)
