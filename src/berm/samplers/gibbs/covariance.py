"""Updating one grouping's covariance twice: given its effects, and given their standardised values.

The first mixes well where the data say much about each level, and the second where they say little (Yu and Meng 2011).
Each proposes from the likelihood's part of the conditional, and accepts by the priors'. Matrices are (chains, q, q).
"""

import numpy as np

from berm.arrays import Array
from berm.design.groups import Grouping
from berm.model.names import cor_name, cor_pairs, sd_name
from berm.model.parameters import Correlations
from berm.model.spec import ModelSpec
from berm.samplers.gibbs.weights import LogPrior, accepted, draw_normal

_CLOUD = 24


class GroupCovariance:
    def __init__(self, spec: ModelSpec, grouping: Grouping, sds: Array) -> None:
        """`sds`, (chains, q), are where the chains start."""
        self.grouping, size = grouping, sds.shape[1]
        self.sd_prior = LogPrior([spec.distributions[sd_name(grouping, i)] for i in range(size)])
        cors = [cor_name(grouping, *pair) for pair in cor_pairs(grouping)]
        self.eta = next((one.eta for one in spec.of_kind(Correlations) if one.names[0] in cors), 1.0)
        self.block_sizes = np.array([len(block) for block in grouping.blocks for _ in block])
        starts = np.array([block.start for block in grouping.blocks for _ in block])
        self.together = starts[:, None] == starts
        self.places = np.arange(size) - starts  # in its block
        self.rows, self.columns = np.nonzero(np.tril(self.together))
        self.ridge = 1e-2 / sds.mean(axis=0) ** 2  # keeps a proposal proper where the data say nothing
        self.root = sds[:, :, None] * np.eye(size)  # lower triangular, with diagonals of either sign
        self.log_sd_prior = self.sd_prior(sds)

    def _move(self, root: Array, log_ratio: Array, rng: np.random.Generator) -> None:
        """`log_ratio` has all but the sds' priors."""
        log_prior = self.sd_prior(np.linalg.norm(root, axis=2))
        moved = accepted(log_prior - self.log_sd_prior + log_ratio, rng)
        self.root[moved], self.log_sd_prior[moved] = root[moved], log_prior[moved]

    def given_effects(self, effects: Array, rng: np.random.Generator) -> None:
        """`effects` is (chains, q, levels). Each block's proposal is inverse Wishart, by Bartlett's decomposition."""
        chains, size, levels = effects.shape
        upper = np.triu(rng.standard_normal((chains, size, size)), 1) * self.together
        squares = rng.chisquare(levels - self.block_sizes + self.places, (chains, size))
        upper[:, range(size), range(size)] = np.sqrt(squares)
        root = np.linalg.cholesky(effects @ effects.mT * self.together) @ np.linalg.inv(upper).mT
        both = np.array([root, self.root])
        pivots = np.log(
            np.abs(np.diagonal(both, 0, 2, 3)) / np.linalg.norm(both, axis=3)
        )  # of the correlations' factor
        self._move(root, (pivots[0] - pivots[1]) @ (2 * self.eta - 2 + self.block_sizes), rng)

    def given_standardised(
        self, effects: Array, grams: Array, pulls: Array, sigma: Array, rng: np.random.Generator
    ) -> Array:
        """The effects after the update. `grams`, (q, q, levels), is each level's Z'Z, and `pulls` its Z' times the
        response less all other terms, shaped like `effects`."""
        chains, size, levels = effects.shape
        standard, rows, columns = np.linalg.inv(self.root) @ effects, self.rows, self.columns
        # The likelihood is normal in the entries of the root.
        products = (standard[:, :, None] * standard[:, None]).reshape(-1, levels) @ grams.reshape(-1, levels).T
        precision = products.reshape(chains, *[size] * 4)[:, columns[:, None], columns, rows[:, None], rows]
        precision, pull = (
            precision / sigma[:, None, None] ** 2,
            (pulls @ standard.mT)[:, rows, columns] / sigma[:, None] ** 2,
        )
        for row in np.flatnonzero(self.places):
            self._turn(rows == row, precision, pull, self.block_sizes[row] - self.places[row] + 2 * self.eta - 2, rng)
        sds = np.linalg.norm(self.root, axis=2)
        unit = self.root / sds[..., None]
        spread = unit[:, rows, columns, None] * (rows[:, None] == np.arange(size))  # what each sd adds to each entry
        drawn = draw_normal(spread.mT @ precision @ spread + np.diag(self.ridge), (pull[:, None] @ spread)[:, 0], rng)
        self._move(unit * drawn[..., None], (drawn**2 - sds**2) @ self.ridge / 2, rng)
        return self.root @ standard

    def _turn(self, own: Array, precision: Array, pull: Array, power: float, rng: np.random.Generator) -> None:
        """Redraw one row's direction, and so its correlations, from a cloud around a random neighbour of the present
        one (Tjelmeland 2004). On the sphere, LKJ is the row's last entry to this `power`."""
        entries = self.root[:, self.rows, self.columns]
        now = entries[:, None, own]
        sd, step = np.linalg.norm(now, axis=2, keepdims=True), np.exp(rng.uniform(-3.5, 1, (len(now), 1, 1)))

        def near(points: Array, count: int) -> Array:
            moved = points / sd + step * rng.standard_normal((len(points), count, points.shape[2]))
            return sd * moved / np.linalg.norm(moved, axis=2, keepdims=True)

        cloud = np.hstack([now, near(near(now, 1), _CLOUD)])
        given = pull[:, None, own] - (entries * ~own)[:, None] @ precision[:, :, own]
        heights = np.vecdot(cloud, given - cloud @ precision[:, own][:, :, own] / 2) + power * np.log(
            np.abs(cloud[..., -1])
        )
        chosen = (heights + rng.gumbel(size=heights.shape)).argmax(axis=1)
        self.root[:, self.rows[own], self.columns[own]] = cloud[range(len(cloud)), chosen]

    def named(self, roots: Array) -> dict[str, Array]:
        """The sds and correlations of (..., q, q)."""
        sds, grouping = np.linalg.norm(roots, axis=-1), self.grouping
        unit = roots / sds[..., None]
        cors = unit @ unit.mT
        names = {sd_name(grouping, i): sds[..., i] for i in range(sds.shape[-1])}
        return names | {cor_name(grouping, i, j): cors[..., i, j] for i, j in cor_pairs(grouping)}
