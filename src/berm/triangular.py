"""Small triangular matrices whose entries are tensors, so that one call serves all levels or all draws.

A matrix is the list of its rows, each as far as its diagonal. The integer 0 is an entry that is absent.
"""

from collections.abc import Sequence

from berm.maths import Maths, Tensor, dot

Lower = list[list[Tensor]]


def cholesky(m: Maths, symmetric: Lower) -> Lower:
    factor: Lower = []
    for entries in symmetric:
        row = solve(factor, entries[:-1])
        factor.append([*row, m.sqrt(_less(entries[-1], row, row))])
    return factor


def solve(lower: Lower, vector: Sequence[Tensor]) -> list[Tensor]:
    result: list[Tensor] = []
    for row, entry in zip(lower, vector, strict=True):
        result.append(times(_less(entry, row, result), 1 / row[-1]))
    return result


def solve_transposed(lower: Lower, vector: Sequence[Tensor]) -> list[Tensor]:
    return solve([column[::-1] for column in reversed(columns(lower))], vector[::-1])[::-1]


def columns(lower: Lower) -> list[list[Tensor]]:
    """Each from the diagonal down."""
    return [[row[k] for row in lower[k:]] for k in range(len(lower))]


def precision(root: Lower) -> Lower:
    """The inverse of `root @ root.T`."""
    inverse = [solve(root, [int(i == k) for i in range(len(root))]) for k in range(len(root))]
    return [[sum(map(times, inverse[i], inverse[k])) for k in range(i + 1)] for i in range(len(root))]


def gram(root: Lower) -> Lower:
    """`root @ root.T`."""
    return [[dot(row, other) for other in root[: i + 1]] for i, row in enumerate(root)]


def times(a: Tensor, b: Tensor) -> Tensor:
    return 0 if any(type(one) is int and one == 0 for one in (a, b)) else a * b


def _less(entry: Tensor, first: Sequence[Tensor], second: Sequence[Tensor]) -> Tensor:
    for a, b in zip(first, second, strict=False):
        entry = entry - times(a, b)
    return entry
