"""The response as an observed variable, with the density and the draws of the model's likelihoods."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pymc as pm
from pymc.exceptions import NotConstantValueError
from pymc.pytensorf import constant_fold

from berm.arrays import Array
from berm.errors import UnsupportedError
from berm.export.pymc.maths import PYTENSOR, double
from berm.families.base import Parameters
from berm.maths import NUMPY, Maths, Tensor
from berm.model.evaluation import log_likelihood
from berm.model.likelihood import RowData
from berm.model.parameters import Values
from berm.model.responses import draw_responses
from berm.model.spec import ModelSpec
from berm.model.terms import linear_predictors


def observe(spec: ModelSpec, values: Values) -> None:
    """Adds `y` to the model on the context stack: by row, and by response if there are several."""
    design, model, first = spec.design, pm.modelcontext(None), spec.likelihoods[0]
    linear = linear_predictors(PYTENSOR, spec.terms, values)
    model.add_coord("row", design.kept)
    if spec.is_gaussian or first.covariance is not None:
        p = first.distribution(PYTENSOR, linear, values, RowData.fitted(design))
        if first.covariance is not None:
            pm.MvNormal("y", p.mu, chol=p.sigma * np.linalg.cholesky(first.covariance), observed=first.y, dims="row")
        else:
            (pm.LogNormal if first.family.log_scale else pm.Normal)("y", p.mu, p.sigma, observed=first.y, dims="row")
        return
    several = len(spec.likelihoods) > 1
    if several:
        model.add_coord("response", [one.response.name for one in spec.likelihoods])
    names = [name for one in spec.likelihoods for name in (*one.thresholds, *one.dpars)]
    names += spec.rescor.names if spec.rescor else ()

    def read(
        m: Maths, etas: Sequence[Tensor], rest: Sequence[Tensor], data: RowData
    ) -> tuple[list[Parameters], Values]:
        given = {name: scalar.ravel()[0] for name, scalar in zip(names, rest, strict=False)}
        sums = dict(zip(linear, etas, strict=True))
        return [one.distribution(m, sums, given, data) for one in spec.likelihoods], given

    def logp(value: Tensor, *inputs: Tensor) -> Tensor:
        data = RowData.fitted(replace(design, y=_known(value, design.y.shape)))
        with np.errstate(all="ignore"):  # as in PyTensor, the branch that a row does not take may be undefined
            distributions, given = read(PYTENSOR, inputs[: len(linear)], inputs[len(linear) :], data)
            return double(log_likelihood(PYTENSOR, spec, distributions, given, data))

    def random(*inputs: Array, rng: np.random.Generator, size: object) -> Array:
        data, etas = RowData.fitted(design, NUMPY.data), [eta.reshape(-1, 1) for eta in inputs[: len(linear)]]
        distributions, given = read(NUMPY, etas, [np.asarray(one) for one in inputs[len(linear) :]], data)
        return np.hstack(draw_responses(spec, distributions, given, data, rng)).reshape(design.y.shape)

    inputs = [*map(double, linear.values()), *(values[name] for name in names)]
    pm.CustomDist(
        "y",
        *inputs,
        *[double(np.zeros(len(spec.likelihoods)))] * several,  # from which PyMC learns the number of responses
        logp=logp,
        random=random,
        support_point=lambda *_: double(design.y),
        signature=",".join(["()"] * len(inputs)) + (",(r)->(r)" if several else "->()"),
        class_name=first.family.name,
        observed=design.y,
        dims=("row", "response") if several else "row",
    )


def _known(value: Tensor, shape: tuple[int, ...]) -> Array:
    """Densities choose their branches by the response in NumPy, so it cannot be symbolic."""
    try:
        return np.broadcast_to(constant_fold([value])[0], shape).astype(float)
    except NotConstantValueError:
        raise UnsupportedError("The density of y can be taken only at fixed values, such as the observed.") from None
