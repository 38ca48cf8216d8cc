"""The variables that brms reports, as functions of the parameters that are sampled."""

from collections.abc import Mapping

import numpy as np

from berm.arrays import Array
from berm.maths import Maths, Tensor
from berm.model.spec import ModelSpec, Simplex, threshold_names

Values = Mapping[str, Tensor]


def reported_coefficients(spec: ModelSpec) -> dict[str, dict[str, float]]:
    """Each `b_` and `bsp_` variable as a weighted sum of parameters: intercepts and thresholds are moved to zero."""
    design, intercepts, others = spec.design, {}, {}
    for one in design.predictors:
        means = {spec.coefficients[i]: float(design.centres[i]) for i in one.columns if design.centres[i]}
        if one.has_thresholds:
            response = design.response_named(one.resp)
            for k, name in enumerate(threshold_names(response), 1):
                intercepts[f"b_{one.named('Intercept')}[{k}]"] = {name: 1.0, **means}
        for i in one.columns:
            if i == one.intercept:
                intercepts[f"b_{design.columns[i]}"] = {spec.coefficients[i]: 1.0} | {k: -v for k, v in means.items()}
            else:
                others[spec.coefficients[i]] = {spec.coefficients[i]: 1.0}
    return intercepts | dict(sorted(others.items(), key=lambda item: item[0].startswith("bsp_")))


def coefficient_values(spec: ModelSpec, values: Mapping[str, Array]) -> dict[str, Array]:
    """Those sums, for draws of the parameters."""
    sums = reported_coefficients(spec).items()
    return {name: np.sum([w * values[key] for key, w in weights.items()], axis=0) for name, weights in sums}


def shares(simplex: Simplex, values: Values) -> list[Tensor]:
    result, left = [], 1.0
    for name in simplex.breaks:
        result.append(left * values[name])
        left = left * (1 - values[name])
    return [*result, left]


def residual_factor(m: Maths, spec: ModelSpec, values: Values) -> list[list[Tensor]]:
    """The rows of the lower Cholesky factor of the residuals' correlations, each up to its diagonal."""
    rows: list[list[Tensor]] = [[1.0] for _ in spec.design.responses]
    for (_, j), name in spec.rescor_partials.items():
        share, left = values[name], rows[j].pop()
        rows[j] += [(2 * share - 1) * left, 2 * m.sqrt(share * (1 - share)) * left]
    return rows


def nonlinear_variables(m: Maths, spec: ModelSpec, values: Values) -> dict[str, Tensor]:
    """The shares of mo() terms and the residual correlations."""
    variables = {
        f"{simplex.name}[{k}]": share
        for simplexes in spec.simplexes.values()
        for simplex in simplexes
        for k, share in enumerate(shares(simplex, values), 1)
    }
    factor, names = residual_factor(m, spec, values), [response.name for response in spec.design.responses]
    for i, j in spec.rescor_partials:
        variables[f"rescor__{names[i]}__{names[j]}"] = sum(a * b for a, b in zip(factor[i], factor[j], strict=False))
    return variables
