"""Which density a model gets."""

from collections.abc import Sequence

from berm.engines.collapsed.density import Density
from berm.engines.guided.density import Guided
from berm.model.constraints import Constraint
from berm.model.spec import ModelSpec


def density_of(spec: ModelSpec, constraints: Sequence[Constraint] = (), near: Guided | None = None) -> Density | Guided:
    if spec.is_gaussian:
        return Density(spec, constraints)
    return Guided(spec, constraints, near)
