"""The variables that brms reports, as functions of the parameters that are sampled."""

from collections.abc import Mapping

import numpy as np

from berm.arrays import Array
from berm.model.names import threshold_names
from berm.model.spec import ModelSpec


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
