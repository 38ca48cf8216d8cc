"""Better proposals for the widest factor's effects, which are independent from level to level given all else."""

import math
from collections.abc import Sequence

import numpy as np

from berm.arrays import Array
from berm.engines.collapsed import linalg
from berm.engines.collapsed.elimination import Normal
from berm.engines.collapsed.products import Factor, Products
from berm.engines.guided.quadratic import differences
from berm.engines.guided.rows import RowLikelihood

_LONGEST_STEP = 30  # sds


class Levels:
    """Draws each level's effects `copies` times from a t distribution and keeps one, in proportion to its weight.

    The mean of a level's weights is an unbiased estimate of its integral, with a fraction of one weight's noise.
    With `refits`, a Newton step on the true likelihood first moves the proposal, since the stand-in was made for one
    value of sigma and the like.
    """

    def __init__(
        self, rows: RowLikelihood, grouping: int, products: Products, steps: Array, refits: bool, copies: int
    ) -> None:
        self.rows, self.grouping, self.steps, self.refits, self.copies = rows, grouping, steps, refits, copies
        roots = products.roots[products.patterns]
        self.information = np.einsum("jka,jkb->abj", roots, roots)[..., None]  # under the stand-in
        self.coefs, self.count = len(self.information), len(roots)
        self.df = 4 + 3 * math.sqrt(self.coefs * self.count / copies)  # as heavy as costs little over all the levels
        z, codes = rows.design.z[grouping], rows.design.codes[grouping]

        def summing(weights: Array) -> Array:
            return Factor(codes, weights[:, None], self.count).matrix().T.tocsr()

        self.sums = summing(np.ones(len(codes)))
        self.first = [summing(column) for column in z.T]
        self.second = [[summing(a * b) for b in z.T] for a in z.T] if refits else []

    def _refitted(
        self, etas: Sequence[Array], direct: Array, mean: Array, precision: Array, root: Array
    ) -> tuple[Array, Array]:
        varying, owners = np.unique(self.rows.owners[self.grouping], return_inverse=True)

        def rows(moved: Sequence[Array], direct: Array) -> Array:
            """With the predictors that have none of these effects held still, which saves their differences."""
            given = dict(zip(varying.tolist(), moved, strict=True))
            return self.rows([given.get(k, eta) for k, eta in enumerate(etas)], direct)

        height, slope, second = differences(rows, [etas[k] for k in varying], direct, self.steps[varying])
        pull = np.array([first @ slope[k] for first, k in zip(self.first, owners, strict=True)])
        pull -= np.einsum("abn,bjn->ajn", precision, mean)
        pairs = [[self.second[a][b] @ second[k][l] for b, l in enumerate(owners)] for a, k in enumerate(owners)]  # noqa: E741
        refitted = linalg.small_cholesky(np.array(pairs) + precision[:, :, None])
        # Where the likelihood is not concave enough for a step, the stand-in's width serves.
        usable = (np.diagonal(refitted) > 0.2 * np.diagonal(root)).all(axis=-1)
        root = np.where(usable, refitted, root)
        step = np.nan_to_num(linalg.small_solve_transposed(root, pull))
        step *= np.minimum(1, _LONGEST_STEP / np.linalg.norm(step, axis=0))
        moved = mean + linalg.small_solve(root, step)
        gain = self._heights(etas, direct, mean, moved[:, :, None], precision)[:, 0] - self.sums @ height
        gain += np.einsum("ajn,abn,bjn->jn", mean, precision, mean) / 2
        return np.where(gain > -0.5, moved, mean), root  # a step that overshoots is not taken

    def _heights(self, etas: Sequence[Array], direct: Array, mean: Array, effects: Array, precision: Array) -> Array:
        """Each level's log likelihood and prior at (coefs, levels, copies, batch), as (levels, copies, batch)."""
        copies = effects.shape[2]
        moves = (effects - mean[:, :, None]).reshape(self.coefs * self.count, -1)
        moved = [np.tile(eta, copies) if copies > 1 else eta for eta in etas]
        for k, z in self.rows.z[self.grouping].items():
            moved[k] = moved[k] + z @ moves
        logs = (self.sums @ self.rows(moved, np.tile(direct, copies))).reshape(effects.shape[1:])
        return logs - np.einsum("ajmn,ajmn->jmn", effects, np.einsum("abn,bjmn->ajmn", precision, effects)) / 2

    def draw(
        self,
        etas: Sequence[Array],
        direct: Array,
        mean: Array,
        precision: Array,
        normal: Normal,
        rng: np.random.Generator | None,
    ) -> tuple[Array, Array]:
        """The effects, (coefs, levels, batch), and the log of likelihood × stand-in's conditional / proposal.

        `etas` are at the stand-in's conditional `mean`, and `precision` is the effects' prior's. Without `rng` there
        is one normal draw. What remains is to divide by the stand-in's likelihood at `mean`.
        """
        copies, batch = self.copies if rng else 1, mean.shape[-1]
        root = stand_in = linalg.small_cholesky(self.information + precision[:, :, None])
        centre = mean
        if self.refits:
            centre, root = self._refitted(etas, direct, mean, precision, root)
        noise = normal((self.coefs, self.count, copies, batch))
        log_proposal = -np.sum(noise**2, axis=0) / 2
        if rng:
            noise /= np.sqrt(rng.chisquare(self.df, noise.shape[1:]) / self.df)
            half = (self.df + self.coefs) / 2
            constant = math.lgamma(half) - math.lgamma(self.df / 2) - self.coefs / 2 * math.log(self.df / 2)
            log_proposal = constant - half * np.log1p(np.sum(noise**2, axis=0) / self.df)
        effects = centre[:, :, None] + linalg.small_solve(root[..., None, :], noise)
        logs = self._heights(etas, direct, mean, effects, precision) - log_proposal
        logs[np.isnan(logs)] = -np.inf
        shared = np.einsum("ajn,abn,bjn->n", mean, precision, mean) / 2
        shared += np.sum(linalg.log_diagonal(stand_in) - linalg.log_diagonal(root), axis=0)
        if copies == 1 or not rng:
            return effects[:, :, 0], shared + logs.sum(axis=(0, 1))
        peak = logs.max(axis=1, keepdims=True)
        below = np.exp(logs - peak).cumsum(axis=1)
        chosen = np.sum(below[:, :-1] < below[:, -1:] * rng.random(peak.shape), axis=1, keepdims=True)
        log_mean = np.sum(peak + np.log(below[:, -1:] / copies), axis=(0, 1))
        return np.take_along_axis(effects, chosen[None], 2)[:, :, 0], shared + log_mean
