"""Better proposals for the widest factor's effects, which are independent from level to level given all else."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from berm.arrays import Array
from berm.engines.collapsed import linalg
from berm.engines.collapsed.elimination import Normal
from berm.engines.collapsed.products import Products
from berm.engines.guided.blocks import Block
from berm.engines.guided.copies import draw_copies
from berm.engines.guided.quadratic import differences

_LONGEST_STEP = 30  # sds


class Given(NamedTuple):
    """All that a batch's levels depend on."""

    etas: list[list[Array]]  # by block and predictor, at `mean`
    direct: Array
    mean: Array  # the stand-in's conditional one, (coefs, levels, batch)
    precision: Array  # of the effects' prior, (coefs, coefs, batch)


class Levels:
    """Draws each level's effects `copies` times and keeps one, in proportion to its weight.

    The mean of a level's weights is an unbiased estimate of its integral, with a fraction of one weight's noise.
    With `refits`, a Newton step on the true likelihood first moves the proposal, since the stand-in was made for one
    value of sigma and the like.
    """

    def __init__(
        self, blocks: Sequence[Block], grouping: int, products: Products, steps: Array, refits: bool, copies: int
    ) -> None:
        self.blocks, self.grouping, self.steps, self.refits, self.copies = blocks, grouping, steps, refits, copies
        roots = products.roots[products.patterns]
        self.information = np.einsum("jka,jkb->abj", roots, roots)[..., None]  # under the stand-in
        self.coefs, self.count = len(self.information), len(roots)

    def _expanded(self, block: Block, etas: Sequence[Array], direct: Array) -> tuple[Array, Array, Array]:
        """The log likelihood of each of a block's levels, its gradient and minus its Hessian."""
        varying, owners = np.unique(block.rows.owners[self.grouping], return_inverse=True)

        def rows(moved: Sequence[Array], direct: Array) -> Array:
            """With the predictors that have none of these effects held still, which saves their differences."""
            given = dict(zip(varying.tolist(), moved, strict=True))
            return block.rows([given.get(k, eta) for k, eta in enumerate(etas)], direct)

        height, slope, second = differences(rows, [etas[k] for k in varying], direct, self.steps[varying])
        pull = [first @ slope[k] for first, k in zip(block.first, owners, strict=True)]
        pairs = [[block.second[a][b] @ second[k][l] for b, l in enumerate(owners)] for a, k in enumerate(owners)]  # noqa: E741
        return block.sums @ height, np.array(pull), np.array(pairs)

    def _refitted(self, given: Given, root: Array) -> tuple[Array, Array]:
        mean, precision = given.mean, given.precision
        parts = [self._expanded(block, etas, given.direct) for block, etas in zip(self.blocks, given.etas, strict=True)]
        height, pull, pairs = (np.concatenate(part, axis=-2) for part in zip(*parts, strict=True))
        pull -= np.einsum("abn,bjn->ajn", precision, mean)
        refitted = linalg.small_cholesky(pairs + precision[:, :, None])
        # Where the likelihood is not concave enough for a step, the stand-in's width serves.
        usable = (np.diagonal(refitted) > 0.2 * np.diagonal(root)).all(axis=-1)
        root = np.where(usable, refitted, root)
        step = np.nan_to_num(linalg.small_solve_transposed(root, pull))
        step *= np.minimum(1, _LONGEST_STEP / np.linalg.norm(step, axis=0))
        moved = mean + linalg.small_solve(root, step)
        gain = self._heights(given, moved[:, :, None])[:, 0] - height
        gain += np.einsum("ajn,abn,bjn->jn", mean, precision, mean) / 2
        return np.where(gain > -0.5, moved, mean), root  # a step that overshoots is not taken

    def _heights(self, given: Given, effects: Array) -> Array:
        """Each level's log likelihood and prior at (coefs, levels, copies, batch), as (levels, copies, batch)."""
        moves = effects - given.mean[:, :, None]
        logs = np.concatenate(
            [block.moved(etas, given.direct, moves) for block, etas in zip(self.blocks, given.etas, strict=True)]
        )
        for a, effect in enumerate(effects):
            pull = effect * (given.precision[a, a] / 2)
            for b in range(a):
                pull += effects[b] * given.precision[a, b]
            logs -= np.multiply(pull, effect, out=pull)
        return logs

    def draw(self, given: Given, normal: Normal, rng: np.random.Generator | None) -> tuple[Array, Array]:
        """The effects, (coefs, levels, batch), and the log of likelihood × stand-in's conditional / proposal.

        Without `rng` there is one normal draw. What remains is to divide by the stand-in's likelihood at the mean.
        """
        mean, precision = given.mean, given.precision
        root = stand_in = linalg.small_cholesky(self.information + precision[:, :, None])
        centre, shared = mean, np.einsum("ajn,abn,bjn->n", mean, precision, mean) / 2
        if self.refits:
            centre, root = self._refitted(given, root)
            shared += np.sum(linalg.log_diagonal(stand_in) - linalg.log_diagonal(root), axis=0)
        if rng:
            noise, log_proposal = draw_copies(self.coefs, self.count, self.copies, mean.shape[-1], rng)
        else:
            noise = normal((self.coefs, self.count, 1, mean.shape[-1]))
            log_proposal = -np.sum(noise**2, axis=0) / 2
        effects = centre[:, :, None] + linalg.small_solve(root[..., None, :], noise)
        logs = self._heights(given, effects) - log_proposal
        logs[np.isnan(logs)] = -np.inf
        if self.copies == 1 or not rng:
            return effects[:, :, 0], shared + logs.sum(axis=(0, 1))
        peak = logs.max(axis=1, keepdims=True)
        below = np.exp(logs - peak)
        for k in range(1, self.copies):  # several times faster than cumsum along so short an axis
            below[:, k] += below[:, k - 1]
        chosen = np.sum(below[:, :-1] < below[:, -1:] * rng.random(peak.shape), axis=1, dtype=np.uint8)
        log_mean = np.sum(peak + np.log(below[:, -1:] / self.copies), axis=(0, 1))
        positions = (np.arange(self.count)[:, None] * self.copies + chosen) * len(shared) + np.arange(len(shared))
        return effects.reshape(self.coefs, -1).take(positions, axis=1), shared + log_mean
