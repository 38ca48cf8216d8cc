"""A non-linear formula that only weights its parameters by data and adds them has one linear predictor."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from berm.arrays import Array
from berm.design import nonlinear
from berm.engines.guided.rows import RowLikelihood
from berm.families.maths import NUMPY, Tensor
from berm.formula.syntax import Binary, Name, Node, Paren, Unary, names_in
from berm.model.spec import ModelSpec


def is_summed(spec: ModelSpec) -> bool:
    design = spec.design
    is_plain = all(one.nlpar and not (one.side.offsets or one.monotonic) for one in design.predictors)
    parameters = {one.nlpar for one in design.predictors}
    return is_plain and len(design.responses) == 1 and _is_linear(design.formula.tree.right, parameters)


def _is_linear(node: Node, parameters: Collection[str]) -> bool:
    """Whether it is a sum of parameters times data, with no term that lacks a parameter."""

    def is_data(part: Node) -> bool:
        return not any(name in parameters for name in names_in(part))

    match node:
        case Name(name):
            return name in parameters
        case Paren(inner) | Unary("+" | "-", inner):
            return _is_linear(inner, parameters)
        case Binary("+" | "-", left, right):
            return _is_linear(left, parameters) and _is_linear(right, parameters)
        case Binary("*" | "/", left, right) if is_data(right):
            return _is_linear(left, parameters)
        case Binary("*", left, right) if is_data(left):
            return _is_linear(right, parameters)
    return False


class SummedRows(RowLikelihood):
    """The same likelihood with the weights moved into the design, where one stand-in suits all parameter values."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        design = self.design
        weights = np.column_stack([self._weight(one.nlpar) for one in design.predictors])
        self.x = [np.hstack([x * weights[:, [k]] for k, x in enumerate(self.x)])]
        self.columns = [[i for columns in self.columns for i in columns]]
        z = tuple(z * weights[:, owners] for z, owners in zip(design.z, self.owners, strict=True))
        self.owners = [np.zeros_like(owners) for owners in self.owners]
        self.design = replace(design, z=z, formula=replace(design.formula, nl=False), predictors=design.predictors[:1])
        self.z = self._sparse_designs()
        self.spec = replace(spec, design=self.design)
        self.weights = weights

    def _weight(self, parameter: str) -> Array:
        parameters = {one.nlpar for one in self.design.predictors}

        def value(node: Node) -> Tensor:
            is_parameter = isinstance(node, Name) and node.name in parameters
            return np.float64(node == Name(parameter)) if is_parameter else self.design.observed[node]

        return np.broadcast_to(nonlinear.evaluate(NUMPY, self.design.formula.tree.right, parameters, value), self.count)

    def units(self, eta_units: Array) -> Array:
        """The sum's unit, from its parts'."""
        return np.sqrt(np.mean((self.weights * eta_units) ** 2, axis=0).sum(keepdims=True))
