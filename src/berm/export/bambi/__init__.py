"""NUTS on the whole model, built by Bambi."""

from berm.export.pymc.quiet import quiet
from berm.model.posterior import Draws, Sampling
from berm.model.spec import ModelSpec


def sample(spec: ModelSpec, sampling: Sampling) -> Draws:
    with quiet():
        from berm.export.bambi.model import model_to_sample
        from berm.export.pymc.draws import draw

        return draw(model_to_sample(spec), spec, sampling)
