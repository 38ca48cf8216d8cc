"""The likelihood of `model.likelihood` in PyTensor, and the response as an observed variable."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.exceptions import NotConstantValueError
from pymc.pytensorf import constant_fold

from berm.arrays import Array
from berm.design.design import Design
from berm.errors import UnsupportedError
from berm.export.pymc.maths import PYTENSOR
from berm.export.pymc.variables import Tensor, double
from berm.maths import NUMPY
from berm.model.derived import Values
from berm.model.likelihood import RowData, distribution_parameters, log_likelihood
from berm.model.responses import draw_responses
from berm.model.spec import ModelSpec


def row_log_likelihood(spec: ModelSpec, design: Design, linear: Sequence[Tensor], values: Values) -> Tensor:
    data = RowData.fitted(design)
    with np.errstate(all="ignore"):  # as in PyTensor, the branch that a row does not take may be undefined
        parameters = distribution_parameters(PYTENSOR, spec, linear, values, data)
        return pt.as_tensor(log_likelihood(PYTENSOR, spec, parameters, values, data))


def observe(spec: ModelSpec, linear: Sequence[Tensor], values: Values) -> None:
    """Adds `y` to the model on the context stack: by row, and by response if there are several."""
    design, model = spec.design, pm.modelcontext(None)
    model.add_coord("row", design.kept)
    if spec.is_gaussian:
        (p,) = distribution_parameters(PYTENSOR, spec, linear, values, RowData.fitted(design))
        if design.fcor is not None:
            pm.MvNormal("y", p.mu, chol=p.sigma * np.linalg.cholesky(design.fcor), observed=design.y, dims="row")
        else:
            (pm.LogNormal if spec.family.log_scale else pm.Normal)("y", p.mu, p.sigma, observed=design.y, dims="row")
        return
    several = design.y.ndim > 1
    if several:
        model.add_coord("response", [response.name for response in design.responses])
    names = [name for name in spec.distributions if name in spec.auxiliaries or name.startswith("bsp_")]
    count = len(linear)

    def logp(value: Tensor, *inputs: Tensor) -> Tensor:
        given = {name: scalar.ravel()[0] for name, scalar in zip(names, inputs[count:], strict=False)}
        return row_log_likelihood(spec, replace(design, y=_known(value, design.y.shape)), inputs[:count], given)

    def random(*inputs: Array, rng: np.random.Generator, size: object) -> Array:
        data = RowData.fitted(design, (-1, 1))
        given = {name: np.ravel(scalar)[:1] for name, scalar in zip(names, inputs[count:], strict=False)}
        parameters = distribution_parameters(NUMPY, spec, [eta.reshape(-1, 1) for eta in inputs[:count]], given, data)
        return np.hstack(draw_responses(spec, parameters, given, data, rng)).reshape(design.y.shape)

    inputs = [*linear, *(values[name] for name in names)]
    signature = ",".join(["()"] * len(inputs))
    pm.CustomDist(
        "y",
        *inputs,
        *[double(np.zeros(len(design.responses)))] * several,  # from which PyMC learns the number of responses
        logp=logp,
        random=random,
        support_point=lambda *_: double(design.y),
        signature=signature + (",(r)->(r)" if several else "->()"),
        class_name=spec.family.name,
        observed=design.y,
        dims=("row", "response") if several else "row",
    )


def _known(value: Tensor, shape: tuple[int, ...]) -> Array:
    """Densities choose their branches by the response in NumPy, so it cannot be symbolic."""
    try:
        return np.broadcast_to(constant_fold([value])[0], shape).astype(float)
    except NotConstantValueError:
        raise UnsupportedError("The density of y can be taken only at fixed values, such as the observed.") from None
