"""A statistic of a data set, by its name or as a function. It stands apart so that naming it loads no matplotlib."""

from collections.abc import Callable

from berm.arrays import Array

Stat = str | Callable[[Array], float]
