"""What a family declares."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from berm.arrays import Array


@dataclass(frozen=True, repr=False)
class Family:
    """A response distribution. Its functions take the linear predictor `mu` and the residual sd `sigma`."""

    name: str
    link: str
    support: str  # in words, for messages
    in_support: Callable[[Array], Array]
    takes_se: bool
    distribution: Callable[[Array, Array], Any]  # a frozen SciPy distribution
    mean: Callable[[Array, Array], Array]
    to_normal: Callable[[Array], Array]  # maps the response to the scale on which it is normal
    log_jacobian: Callable[[Array], Array]  # of that map, by row
    is_discrete: bool = False

    def inverse_link(self, eta: Array) -> Array:
        return eta

    def __repr__(self) -> str:
        return f"{self.name}(link={self.link!r})"
