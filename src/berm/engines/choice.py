"""The one rule that picks an engine."""

from importlib import import_module

from berm.model.posterior import Draws, Sampling
from berm.model.spec import ModelSpec

BACKENDS = ("auto", "collapsed", "pymc", "bambi")


def run(spec: ModelSpec, sampling: Sampling, backend: str) -> tuple[str, Draws]:
    """Sample, and say which engine did."""
    return backend, import_module(f"berm.engines.{backend}").sample(spec, sampling)
