"""A quadratic stand-in for each row's log likelihood, which makes the model a Gaussian linear one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from berm.arrays import Array
from berm.engines.collapsed.linear import LinearModel
from berm.engines.collapsed.products import Factor
from berm.engines.guided.rows import RowLikelihood


@dataclass(frozen=True, eq=False)
class Quadratic:
    """`slope d - d' curvature d / 2 - d' coupling e`, for moves `d` of a row's predictors and `e` of direct parameters.

    Terms in `e` alone are left out: direct parameters are sampled, so such terms would cancel.
    """

    etas: Array  # (predictors, rows): where it is expanded
    direct: Array  # (direct,)
    slope: Array  # (predictors, rows)
    curvature: Array  # (predictors, predictors, rows)
    coupling: Array  # (predictors, direct, rows)

    def __call__(self, etas: Sequence[Array], direct: Array) -> Array:
        """Summed over the rows, (batch,)."""
        moves = [eta - centre[:, None] for eta, centre in zip(etas, self.etas, strict=True)]
        total = np.zeros(etas[0].shape[1])
        for k, move in enumerate(moves):
            total += self.slope[k] @ move
            if len(direct):
                total -= np.sum((self.coupling[k] @ move) * (direct - self.direct[:, None]), axis=0)
            for other in range(k + 1):
                total -= self.curvature[k, other] @ (move * moves[other]) / (2 if other == k else 1)
        return total

    def part(self, positions: Array) -> "Quadratic":
        parts = {key: getattr(self, key).take(positions, axis=-1) for key in ("etas", "slope", "curvature", "coupling")}
        return replace(self, **parts)

    def blended(self, old: "Quadratic", share: float) -> "Quadratic":
        """This one in the proportion `share`, and the rest `old`."""
        moved = np.einsum("kln,ln->kn", old.curvature, self.etas - old.etas)
        moved += np.einsum("kan,a->kn", old.coupling, self.direct - old.direct)
        parts = {"slope": old.slope - moved, "curvature": old.curvature, "coupling": old.coupling}
        return replace(self, **{key: share * getattr(self, key) + (1 - share) * value for key, value in parts.items()})

    def as_linear_model(self, rows: RowLikelihood) -> LinearModel:
        """With one row for each row and predictor, whose likelihood is the exponential of this quadratic."""
        size = len(self.etas)
        lower = np.linalg.cholesky(self.curvature.transpose(2, 0, 1))
        root = lower.transpose(2, 1, 0)  # (new row, predictor, rows)
        solved = np.linalg.solve(lower, np.concatenate([self.slope[:, None], self.coupling], axis=1).transpose(2, 0, 1))
        slope, coupling = solved[..., 0].T, solved[..., 1:].swapaxes(0, 1)
        x = np.zeros((size, rows.count, len(rows.names)))
        for k, (columns, design) in enumerate(zip(rows.columns, rows.x, strict=True)):
            x[..., columns] = root[:, k, :, None] * design
        x[..., rows.direct] = coupling
        y = np.einsum("jkn,kn->jn", root, self.etas) + coupling @ self.direct + slope
        factors = [
            Factor(
                np.tile(codes, size),
                (root[:, owners].swapaxes(1, 2) * z).reshape(-1, len(owners)),
                len(g.levels),
                g.cov,
            )
            for g, z, codes, owners in zip(
                rows.design.groupings, rows.design.z, rows.design.codes, rows.owners, strict=True
            )
        ]
        return LinearModel(rows.names, x.reshape(size * rows.count, -1), y.ravel(), factors, 0.0, True)

    def completing(self) -> tuple[Array, Array, float]:
        """What completing the square added: `-(e' a e) / 2 + b e - c`, as (a, b, c)."""
        both = np.concatenate([self.slope[:, None], self.coupling], axis=1).transpose(2, 0, 1)
        products = np.einsum("nki,nkj->ij", both, np.linalg.solve(self.curvature.transpose(2, 0, 1), both))
        return products[1:, 1:], products[0, 1:], products[0, 0] / 2


def differences(
    rows: Callable[[Sequence[Array], Array], Array], etas: Sequence[Array], direct: Array, steps: Array
) -> tuple[Array, list[Array], list[list[Array]]]:
    """Each row's log likelihood, its slope in each predictor, and minus that's derivative in all that has a step."""
    size, count = len(etas), len(steps)

    def height(*moves: tuple[int, int]) -> Array:
        moved, shifted = list(etas), direct.copy()
        for axis, sign in moves:
            if axis < size:
                moved[axis] = etas[axis] + sign * steps[axis]
            else:
                shifted[axis - size] += sign * steps[axis]
        return rows(moved, shifted)

    centre, up = height(), [height((axis, 1)) for axis in range(count)]
    slope, second = [], list[list[Array]]()
    for k in range(size):
        down = height((k, -1))
        slope.append((up[k] - down) / (2 * steps[k]))
        second.append([*(second[other][k] for other in range(k)), (2 * centre - up[k] - down) / steps[k] ** 2])
        for other in range(k + 1, count):
            second[k].append((up[k] + up[other] - centre - height((k, 1), (other, 1))) / (steps[k] * steps[other]))
    return centre, slope, second


def expand(rows: RowLikelihood, etas: Sequence[Array], direct: Array, steps: Array, levels: Array) -> Quadratic:
    """Slopes and curvatures by finite differences, averaged over draws of the predictors, each (rows, draws).

    `steps` has one for each predictor and direct parameter; `levels` groups the rows.
    """
    slope, second = (np.mean(values, axis=-1) for values in differences(rows, etas, direct[:, None], steps)[1:])
    slope[~np.isfinite(slope)] = second[~np.isfinite(second)] = 0
    curvature, coupling = _made_positive(second, slope, levels, steps[: len(etas)])
    # The likelihood levels off as these grow, while a coupling would carry the effects away and lose their long tail.
    unending = ("shape", "phi") if rows.spec.family.is_discrete else ("nu",)
    coupling[:, [rows.names[i].split("_")[0] in unending for i in rows.direct]] = 0
    return Quadratic(np.array([eta.mean(axis=1) for eta in etas]), direct, slope, curvature, coupling)


def _made_positive(second: Array, slope: Array, levels: Array, steps: Array) -> tuple[Array, Array]:
    """Rows may curve upward. They then share their level's mean curvature, which keeps the level's total."""
    size = len(slope)
    unit = np.sqrt(np.abs(np.diagonal(second)).mean(axis=0))
    # A predictor can have no curvature of its own and yet interact with others, as b in a * exp(b) where a is zero.
    alike = (unit * steps).max() / steps
    unit = np.where(unit < 1e-3 * alike, alike, unit) + 1e-150
    units = np.outer(unit, unit)
    scaled = second[:, :size].transpose(2, 0, 1) / units
    # The floor shortens long steps, but not below two units of a predictor, or huge counts would take hundreds.
    pull, reach = np.linalg.norm(slope / unit[:, None], axis=0), 2000 * (unit * steps).min()
    floor = 1e-8 + np.minimum(1e-4 * pull**2, pull / reach)
    upward = np.bincount(levels, np.linalg.eigvalsh(scaled)[:, 0] < -1e-3)[levels] > 0
    means = np.array([np.bincount(levels, values) for values in second.reshape(-1, len(levels))]) / np.bincount(levels)
    second = np.where(upward, means[:, levels].reshape(second.shape), second)
    values, vectors = np.linalg.eigh(second[:, :size].transpose(2, 0, 1) / units)
    positive = vectors * np.maximum(np.abs(values), floor[:, None])[:, None] @ vectors.mT * units
    return positive.transpose(1, 2, 0), second[:, size:]
