"""A `ModelSpec` as a Bambi model.

Bambi's formulas can call functions, so they hold only names made up here; the user's come in as aliases and labels.
"""

from typing import Any, NamedTuple

import bambi as bmb
import pandas as pd
import pymc as pm

from berm.design.names import level_names
from berm.design.predictors import Predictor
from berm.errors import UnsupportedError
from berm.export.bambi.family import BambiFamily, predictor_links, scalar_variables
from berm.export.bambi.priors import Priors, zero_prior
from berm.export.pymc.effects import effect_name
from berm.export.pymc.model import Graph
from berm.export.pymc.variables import Tensor, double, pymc_name
from berm.model.spec import ModelSpec


class _Term(NamedTuple):
    """A term of one of Bambi's formulas."""

    name: str
    alias: str
    prior: bmb.Prior
    columns: dict[str, Any]


def model_to_sample(spec: ModelSpec) -> Graph:
    model = _build(spec).backend.model
    effects = [
        [model[effect_name(spec, g, k)] for k in range(len(grouping.coefs))]
        for g, grouping in enumerate(spec.design.groupings)
    ]
    return Graph(model, {name: _lookup(model, spec, name) for name in (*spec.distributions, *spec.cors)}, effects)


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


def _check_expressible(spec: ModelSpec) -> None:
    design = spec.design
    obstacles = {
        "a non-linear formula": design.formula.nl,
        "mvbind()": len(design.responses) > 1,
        "fcor()": design.fcor is not None,
        "mo()": bool(spec.simplexes),
        "a model of a single row": len(design.y) < 2,
    }
    for obstacle, is_present in obstacles.items():
        if is_present:
            raise UnsupportedError(f'Bambi cannot express {obstacle}. Use backend="pymc", or to_pymc().')


def _build(spec: ModelSpec) -> bmb.Model:
    _check_expressible(spec)
    design, made = spec.design, Priors(spec)
    data: dict[str, Any] = {"y": design.y} | {key: design.observed[key] for key in design.formula.response_terms}
    scalars = scalar_variables(spec)
    priors: dict[str, Any] = {name: made.of_variable(variable) for name, variable in scalars.items()}
    formulas: list[str] = []
    aliases = {}
    for name, predictor in zip(predictor_links(spec), design.predictors, strict=True):
        # Bambi can neither build nor predict a formula that has no coefficient.
        common = _common_terms(spec, made, predictor) or [_Term("Intercept", f"zero_{name}", zero_prior(), {})]
        varying = _group_terms(spec, made, predictor)
        parts = [str(int(any(term.name == "Intercept" for term in common)))]
        parts += [term.name for term in common if term.name != "Intercept"]
        parts += [f"(0 + {term.name})" for term in varying]
        if offsets := predictor.side.offsets:  # as one, since Bambi mistakes its columns when it predicts with several
            data[f"offset_{name}"] = sum(design.observed[offset] for offset in offsets)
            parts.append(f"offset(offset_{name})")
        formulas.append(f"{name if formulas else 'y'} ~ {' + '.join(parts)}")
        data |= {key: column for term in common + varying for key, column in term.columns.items()}
        priors[name] = {term.name: term.prior for term in common + varying}
        aliases[name] = {term.name: term.alias for term in common + varying}
    frame = pd.DataFrame(data)
    model = bmb.Model(
        bmb.Formula(*formulas),
        frame,
        family=BambiFamily(spec, frame),
        priors=priors,
        auto_scale=False,
        noncentered=False,
        center_predictors=False,
    )
    renamed = {name: variable for name, variable in scalars.items() if name != variable}
    model.set_alias({**renamed, **(aliases if len(aliases) > 1 else aliases.popitem()[1])})
    model.build()
    return model


def _common_terms(spec: ModelSpec, priors: Priors, predictor: Predictor) -> list[_Term]:
    terms: list[_Term] = []
    for i in predictor.columns:
        column, name = spec.design.x[:, i], f"b_{spec.design.columns[i]}"
        if (column == 1).all() and all(term.name != "Intercept" for term in terms):
            terms.append(_Term("Intercept", pymc_name(name), priors.of_variable(name), {}))
        elif (column == column[0]).all():
            raise UnsupportedError(
                f"Bambi cannot express the constant column '{spec.design.columns[i]}'. "
                'Drop it, or use backend="pymc".'
            )
        else:
            terms.append(_Term(f"x{i}", pymc_name(name), priors.of_variable(name), {f"x{i}": column}))
    return terms


def _group_terms(spec: ModelSpec, priors: Priors, predictor: Predictor) -> list[_Term]:
    design, terms = spec.design, []
    for g, grouping in enumerate(design.groupings):
        levels = pd.Categorical.from_codes(design.codes[g], level_names(grouping.levels), ordered=True)
        for k in range(len(grouping.coefs)):
            if grouping.effect_of(k)[0] is predictor:
                columns = {f"g{g}": levels, f"z{g}_{k}": design.z[g][:, k]}
                terms.append(_Term(f"z{g}_{k}|g{g}", effect_name(spec, g, k), priors.of_effect(g, k), columns))
    return terms
