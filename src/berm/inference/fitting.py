"""The one rule that picks an engine."""

import math
from importlib import import_module

from berm.densities.base import PoorProposalError
from berm.engines import sampler
from berm.errors import UnsupportedError
from berm.limits import check_numbers
from berm.model.posterior import Draws, Sampling
from berm.model.spec import ModelSpec

BACKENDS = ("auto", "collapsed", "pymc", "bambi", "numpyro")


def run(spec: ModelSpec, sampling: Sampling, backend: str) -> tuple[str, Draws]:
    """Sample, and say which engine did. "auto" is the collapsed engine, unless NUTS is cheaper or it is unsure."""
    size = len(spec.distributions) + len(spec.cors) + sum(len(g.levels) * len(g.coefs) for g in spec.design.groupings)
    count = sampling.chains * sampling.draws
    check_numbers(count * size, f"{count:,} draws of {size:,} parameters", "Lower iter or chains.")
    if backend in ("auto", "collapsed"):
        try:
            return "collapsed", sampler.sample(spec, sampling, _nuts_seconds(spec) if backend == "auto" else math.inf)
        except UnsupportedError as error:
            if backend == "collapsed":
                cause = f"The collapsed engine gave up: {error}." if isinstance(error, PoorProposalError) else error
                raise UnsupportedError(f'{cause} Use backend="auto" or "pymc".') from None
        backend = "pymc"
    return backend, import_module(f"berm.engines.{backend}").sample(spec, sampling)


def _nuts_seconds(spec: ModelSpec) -> float:
    """Roughly, for compiling and 1,000 effective draws."""
    design = spec.design
    gradient = 1e-5 + 2e-9 * (
        design.x.size + 4 * sum(z.size for z in design.z) + (4 if spec.is_gaussian else 15) * len(design.y)
    )
    return 15 + (500_000 if spec.is_gaussian else 150_000) * gradient
