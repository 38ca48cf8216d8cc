"""A fit's draws in a file, with the record of what made them."""

import re
from typing import Any

from berm.io.saved import format1
from berm.model.base import Spec
from berm.model.posterior import Draws, Sampling
from berm.model.spec import ModelSpec


def describe(draws: Draws) -> dict[str, Any]:
    return vars(draws) | {"effects": list(draws.effects)}


def restore(document: dict[str, Any], spec: Spec) -> tuple[str, Draws | None]:
    """The back end that ran, and its draws."""
    backend, saved = document["backend"], document["draws"]
    if saved is None:
        return backend, None
    parameters, settings, sampler = saved["parameters"], saved.get("settings", {}), saved["sampler"]
    if isinstance(spec, ModelSpec) and format1.is_format_1(document["model"]):
        parameters = format1.parameters(parameters, spec)
    # Format 1 has only the settings that were asked for and the sampler's name, and calls any SEM's engine collapsed.
    if "settings" not in saved and sampler.startswith("NUTS"):
        settings = Sampling(**document["sampling"]).for_nuts
        if rerun := re.search(r"rerun with adapt_delta = ([\d.]+)", sampler):
            settings["adapt_delta"] = float(rerun[1])
        backend = "nutpie" if backend == "collapsed" else backend
    return backend, Draws(
        parameters, tuple(saved["effects"]), saved["stats"], sampler, settings, saved.get("reason", "")
    )
