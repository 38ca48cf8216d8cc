"""The parameters of format 1, which stood for mo()'s shares and the residual correlations.

`break_simo_x1[k]` is the part that share k takes of what the earlier ones left, and `partial_rescor[i,j]` is a partial
correlation on a C-vine, mapped to (0, 1).
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from berm.arrays import Array
from berm.model.parameters import Simplex
from berm.model.spec import ModelSpec
from berm.priors.lkj import pairs


def is_format_1(model: Mapping[str, Any]) -> bool:
    return "keep" not in model


def structure(model: Mapping[str, Any], spec: ModelSpec) -> dict[str, Any]:
    """A saved model's structure, with today's names for the parameters of `spec`."""
    saved, former = model["structure"], _former_names(spec)
    if not is_format_1(model) or not former <= set(saved["parameters"]):
        return saved
    now = [*spec.shares, *(spec.rescor.names if spec.rescor else ())]
    return saved | {"parameters": sorted([*(set(saved["parameters"]) - former), *now])}


def parameters(saved: Mapping[str, Array], spec: ModelSpec) -> dict[str, Array]:
    """The draws of today's parameters, from those of format 1."""
    former = _former_names(spec)
    draws = {name: values for name, values in saved.items() if name not in former}
    for simplex in spec.of_kind(Simplex):
        left = np.ones(next(iter(saved.values())).shape)
        for name in simplex.names[:-1]:
            draws[name], left = left * saved[f"break_{name}"], left * (1 - saved[f"break_{name}"])
        draws[simplex.names[-1]] = left
    if spec.rescor:
        root: list[list[Any]] = [[1.0] for _ in range(spec.rescor.size)]  # the rows of the Cholesky factor
        for (i, j), name, partial in zip(pairs(len(root)), spec.rescor.names, _partials(spec), strict=True):
            share, left = saved[partial], root[j].pop()
            root[j] += [(2 * share - 1) * left, 2 * np.sqrt(share * (1 - share)) * left]
            draws[name] = np.sum([a * b for a, b in zip(root[i], root[j], strict=False)], axis=0)
    return draws


def _partials(spec: ModelSpec) -> Iterator[str]:
    return (f"partial_rescor[{i + 1},{j + 1}]" for i, j in pairs(spec.rescor.size if spec.rescor else 0))


def _former_names(spec: ModelSpec) -> set[str]:
    return {*(f"break_{name}" for simplex in spec.of_kind(Simplex) for name in simplex.names[:-1]), *_partials(spec)}
