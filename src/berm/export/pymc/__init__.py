"""NUTS on the whole model, built in PyMC."""

from berm.export.pymc.quiet import quiet
from berm.model.posterior import Draws, Sampling
from berm.model.spec import ModelSpec


def sample(spec: ModelSpec, sampling: Sampling) -> Draws:
    with quiet():
        from berm.export.pymc.draws import draw
        from berm.export.pymc.model import model_to_sample

        return draw(model_to_sample(spec), spec, sampling)
