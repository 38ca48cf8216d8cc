"""The one rule that picks an engine."""

from importlib import import_module

from berm.engines import collapsed
from berm.engines.adaptive.target import PoorProposalError
from berm.engines.collapsed.cost import seconds_an_evaluation
from berm.errors import UnsupportedError
from berm.model.posterior import Draws, Sampling
from berm.model.spec import ModelSpec

BACKENDS = ("auto", "collapsed", "pymc", "bambi")


def run(spec: ModelSpec, sampling: Sampling, backend: str) -> tuple[str, Draws]:
    """Sample, and say which engine did. "auto" is the collapsed engine, unless NUTS is cheaper or it is unsure."""
    if backend in ("auto", "collapsed"):
        try:
            if spec.prior_only or _collapsed_is_cheaper(spec) or backend == "collapsed":
                return "collapsed", collapsed.sample(spec, sampling)
        except UnsupportedError as error:
            if backend == "collapsed":
                cause = f"The collapsed engine gave up: {error}." if isinstance(error, PoorProposalError) else error
                raise UnsupportedError(f'{cause} Use backend="auto" or "pymc".') from None
        backend = "pymc"
    return backend, import_module(f"berm.engines.{backend}").sample(spec, sampling)


def _collapsed_is_cheaper(spec: ModelSpec) -> bool:
    """Compares rough seconds for 1,000 effective draws."""
    design, dims = spec.design, len(spec.sds) + len(spec.cors) + 1
    evaluations = 3000 * 1.15**dims + 100 * dims**2
    gradient = 1e-5 + 2e-9 * (design.x.size + 4 * sum(z.size for z in design.z) + 4 * len(design.y))
    return evaluations * seconds_an_evaluation(spec) < 10 + 500_000 * gradient
