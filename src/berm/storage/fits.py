"""What a `brm` fit puts in a file, and whether a saved one answers a new call."""

from dataclasses import replace
from typing import Any, TypeVar

import pandas as pd

from berm.atomic import FileError, PathLike
from berm.design.factors import label
from berm.errors import BermError
from berm.model.base import Spec
from berm.model.posterior import Draws, Posterior, Sampled, Sampling
from berm.storage import container, models

KIND = "brm"
AnyFit = TypeVar("AnyFit", bound=Posterior)
AnySampled = TypeVar("AnySampled", bound=Sampled)
_DECISIVE_SETTINGS = ("chains", "iter", "warmup", "thin", "seed", "control")  # the others leave the draws as they are


def versions(fit: Sampled) -> dict[str, str]:
    if "versions" not in fit.cache:
        fit.cache["versions"] = container.library_versions()
    return dict(fit.cache["versions"])


def save(fit: Posterior, path: PathLike, kind: str = KIND, **more: Any) -> None:
    """An analysis that wraps a fit gives its own `kind`, and its other parts as `more`."""
    from berm.inference.idata import to_datatree

    document = describe(fit)
    try:
        models.restore(document["model"])
    except BermError as error:
        raise FileError(f"This fit is not saved, as it could not be loaded again: {error}") from None
    container.write(path, kind, document | more, None if fit.sampled is None else to_datatree(fit))


def restore(document: dict[str, Any], cls: type[AnyFit]) -> AnyFit:
    try:
        spec = models.restore(document["model"])
    except BermError as error:
        version = document["versions"].get("berm")
        raise FileError(f"The fit was saved by berm {version} and cannot be loaded: {error}") from None
    return with_sampling(spec, document, cls)


def with_sampling(spec: Spec, document: dict[str, Any], cls: type[AnySampled]) -> AnySampled:
    """The reverse of `describe_sampling`."""
    sampling = Sampling(**document["sampling"])
    fit = cls(spec, sampling, document["backend"], document["sample_prior"], None, document["requested_backend"])
    return _with_draws(fit, document)


def reuse(path: PathLike, wanted: AnyFit, any_seed: bool) -> AnyFit | None:
    """`wanted`, which has no draws, with those in `path` if they come from the same model, data and settings."""
    if not container.is_occupied(path):
        return None
    kind, saved = container.read(path)
    if kind != KIND:
        raise FileError(f"{path} holds a result of {kind}(), not of brm(), so it is left as it is.")
    if any_seed:
        wanted = replace(wanted, sampling=replace(wanted.sampling, seed=saved["sampling"]["seed"]))
    used = wanted.spec.design.formula.names
    if saved["draws"] is None or not models.alike(_decisive(saved, used), _decisive(describe(wanted), used)):
        return None
    return _with_draws(wanted, saved)


def describe(fit: Posterior) -> dict[str, Any]:
    return describe_sampling(fit) | {"model": models.describe(fit.spec)}


def describe_sampling(fit: Sampled) -> dict[str, Any]:
    """All but the model."""
    draws = fit.sampled
    return {
        "versions": versions(fit),
        "sampling": {name: getattr(fit.sampling, name) for name in (*_DECISIVE_SETTINGS, "cores", "progress")},
        "backend": fit.backend,
        "requested_backend": fit.requested_backend,
        "sample_prior": fit.sample_prior,
        "draws": draws
        and {
            "parameters": draws.parameters,
            "effects": list(draws.effects),
            "stats": draws.stats,
            "sampler": draws.sampler,
        },
    }


def _with_draws(fit: AnySampled, document: dict[str, Any]) -> AnySampled:
    saved = document["draws"]
    draws = saved and Draws(saved["parameters"], tuple(saved["effects"]), saved["stats"], saved["sampler"])
    fit = replace(fit, backend=document["backend"], sampled=draws)
    fit.cache["versions"] = document["versions"]
    return fit


def _decisive(document: dict[str, Any], used: set[str]) -> dict[str, Any]:
    """The parts of a fit's description that its draws depend on."""
    model = document["model"]
    return {
        "model": [model[part] for part in ("formula", "family", "codings", "structure", "matrices")],
        "priors": {tuple(row.values()) for row in model["priors"]},
        "data": {name: _cells(column) for name, column in model["data"].items() if name in used},
        "settings": [document["sampling"][name] for name in _DECISIVE_SETTINGS],
        "choices": [document["requested_backend"], document["sample_prior"]],
    }


def _cells(column: pd.Series) -> tuple[bytes, list[object]]:
    """A column's values, exactly but whatever their dtype."""
    codes, distinct = pd.factorize(column)
    return codes.astype("int64").tobytes(), [
        cell if isinstance(cell, int | float) else label(cell) for cell in distinct.tolist()
    ]
