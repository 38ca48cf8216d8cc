"""A `ModelSpec` as a Bambi model.

Bambi's formulas can call functions, so they hold only names made up here; the user's come in as aliases and labels.
Every prior is a `dist=` callable, which Bambi calls with the term's name while it builds its PyMC model.
"""

from collections.abc import Callable
from typing import Any

import bambi as bmb
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from berm.design.names import level_names
from berm.engines.pymc.effects import GroupEffects, effect_name
from berm.engines.pymc.model import LIKELIHOODS, Graph
from berm.engines.pymc.pilot import Pilot, make_pilot
from berm.engines.pymc.variables import Tensor, double, parameter, pymc_name
from berm.errors import UnsupportedError
from berm.model.spec import ModelSpec, sd_name


def model_to_sample(spec: ModelSpec) -> Graph:
    model = _build(spec).backend.model
    names = (*spec.coefficients, *spec.sds, *spec.cors, *["sigma"] * spec.has_sigma)
    effects = [
        [model[effect_name(spec, g, k)] for k in range(len(grouping.coefs))]
        for g, grouping in enumerate(spec.design.groupings)
    ]
    return Graph(model, {name: _lookup(model, spec, name) for name in names}, effects)


def model_to_export(spec: ModelSpec) -> bmb.Model:
    if spec.prior_only:
        raise UnsupportedError(
            'A Bambi model always has its likelihood, so it cannot express sample_prior="only". '
            "Export the model without that, and call its prior_predictive()."
        )
    return _build(spec)


def _lookup(model: pm.Model, spec: ModelSpec, name: str) -> Tensor:
    prior = spec.distributions.get(name)
    return double(prior.median) if prior and prior.is_constant else model[pymc_name(name)]


def _build(spec: ModelSpec) -> bmb.Model:
    if not spec.is_gaussian or any(g.by_levels or g.cov is not None for g in spec.design.groupings):
        raise UnsupportedError('Bambi takes only gaussian and lognormal models with one formula. Use backend="pymc".')
    design, pilot = spec.design, make_pilot(spec)
    if len(design.y) < 2:
        raise UnsupportedError('Bambi cannot express a model of a single row. Use backend="pymc".')
    data: dict[str, Any] = {"y": design.y}
    terms, priors, aliases = ["0"], {}, {}
    for i, column in enumerate(design.x.T):
        if terms[0] == "0" and (column == 1).all():
            term, terms[0] = "Intercept", "1"
        elif (column == column[0]).all():
            raise UnsupportedError(
                f"Bambi cannot express the constant column '{design.columns[i]}'. Drop it, or use backend=\"pymc\"."
            )
        else:
            term = f"x{i}"
            data[term] = column
            terms.append(term)
        priors[term] = _coefficient_prior(spec, pilot, i)
        aliases[term] = pymc_name(f"b_{design.columns[i]}")
    for g, grouping in enumerate(design.groupings):
        data[f"g{g}"] = pd.Categorical.from_codes(design.codes[g], level_names(grouping.levels), ordered=True)
        for k, prior in enumerate(_effect_priors(spec, pilot, g)):
            term = f"z{g}_{k}|g{g}"
            data[f"z{g}_{k}"] = design.z[g][:, k]
            terms.append(f"(0 + {term})")
            priors[term] = prior
            aliases[term] = effect_name(spec, g, k)

    formulas = [f"y ~ {' + '.join(terms)}"]
    links: dict[str, Any] = {"mu": "identity", "sigma": "log"}
    if design.se is None:
        sigma = spec.distributions["sigma"]
        priors["sigma"] = np.float64(sigma.median) if sigma.is_constant else _parameter_prior(spec, pilot, "sigma")
    else:
        # Variances add: the linear predictor of Bambi's sigma is sigma² + se².
        data["variance"] = design.se**2
        formulas.append("sigma ~ 1 + offset(variance)")
        links["sigma"] = bmb.Link("square", np.square, np.sqrt, pt.sqrt)
        priors["sigma"] = {"Intercept": _variance_prior(spec, pilot)}
    likelihood = bmb.Likelihood(LIKELIHOODS[spec.family.name], params=["mu", "sigma"], parent="mu")
    model = bmb.Model(
        bmb.Formula(*formulas),
        pd.DataFrame(data),
        family=bmb.Family(spec.family.name, likelihood, links),
        priors=priors,
        auto_scale=False,
        noncentered=False,
        center_predictors=False,
    )
    sigma_aliases = {"Intercept": "sigma_squared"} | ({"sigma": "residual_sd"} if spec.has_sigma else {})
    model.set_alias(aliases if design.se is None else {"mu": aliases, "sigma": sigma_aliases})
    model.build()
    return model


def _prior(label: str, build: Callable[..., Tensor], **hyperpriors: bmb.Prior) -> bmb.Prior:
    return bmb.Prior(label, dist=build, **hyperpriors)


def _label(spec: ModelSpec, name: str) -> str:
    prior = spec.distributions[name]
    return f"{prior} on [{prior.lower:g}, {prior.upper:g}]" if prior.is_bounded else str(prior)


def _parameter(name: str, spec: ModelSpec, pilot: Pilot) -> Tensor:
    """The parameter, made on first use: Bambi builds the intercept before the slopes that uncentre it."""
    made = pm.modelcontext(None).named_vars
    return made[pymc_name(name)] if pymc_name(name) in made else parameter(name, spec, pilot)


def _parameter_prior(spec: ModelSpec, pilot: Pilot, name: str) -> bmb.Prior:
    return _prior(_label(spec, name), lambda *_, **__: _parameter(name, spec, pilot))


def _coefficient_prior(spec: ModelSpec, pilot: Pilot, i: int) -> bmb.Prior:
    if i or not spec.design.predictors[0].centred:
        return _parameter_prior(spec, pilot, spec.coefficients[i])

    def uncentred(name: str, **_: Any) -> Tensor:
        slopes = zip(spec.coefficients, spec.design.centres, strict=True)
        shift = sum(centre * _parameter(slope, spec, pilot) for slope, centre in slopes if centre)
        return pm.Deterministic(name, parameter("Intercept", spec, pilot) - shift)

    return _prior(f"centred {_label(spec, 'Intercept')}", uncentred)


def _variance_prior(spec: ModelSpec, pilot: Pilot) -> bmb.Prior:
    def variance(name: str, **_: Any) -> Tensor:
        return pm.Deterministic(name, parameter("sigma", spec, pilot) ** 2 if spec.has_sigma else double(0))

    return _prior(f"square of {_label(spec, 'sigma')}" if spec.has_sigma else "constant(0)", variance)


def _effect_priors(spec: ModelSpec, pilot: Pilot, g: int) -> list[bmb.Prior]:
    """Bambi's group terms are independent. These become correlated by drawing on the same offsets."""
    grouping = spec.design.groupings[g]
    group: GroupEffects

    def effect(name: str, sigma: Tensor, dims: list[str]) -> Tensor:
        nonlocal group
        if name == effect_name(spec, g, 0):
            # Start afresh, since Bambi may build its model more than once.
            beta = [_parameter(coefficient, spec, pilot) for coefficient in spec.coefficients]
            group = GroupEffects(spec, pilot, g, pt.as_tensor(beta))
        value = pm.Deterministic(name, group.add(sigma), dims=dims)
        if len(group.z) == len(grouping.coefs):
            for cor, correlation in group.cors.items():
                pm.Deterministic(pymc_name(cor), correlation)
        return value

    return [
        _prior(
            "Normal" if len(block) == 1 else f"Normal with lkj({spec.lkj(grouping):g}) correlations",
            effect,
            sigma=_parameter_prior(spec, pilot, sd_name(grouping, k)),
        )
        for block in grouping.blocks
        for k in block
    ]
