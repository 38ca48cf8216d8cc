"""The ratio of two integrals of one model, bridged directly between their draws.

Each posterior is whitened (warp II of Meng and Schilling 2002), and the axes that a null lacks get a standard normal
density. The two are then skewed and bent alike, so nearly all that makes either one hard to integrate cancels.
"""

import math
from collections.abc import Iterator

import numpy as np

from berm.arrays import Array
from berm.evidence.annealed import Stratum
from berm.evidence.batches import Batch, by_chain
from berm.evidence.bridge import WIDEST_STEP, bridge
from berm.evidence.estimates import PATIENCE, LogEstimate
from berm.maths import LOG_ROOT_TAU


class Nested:
    def __init__(self, part: Stratum, whole: Stratum, rng: np.random.Generator) -> None:
        self.part, self.whole, self.rng = part, whole, rng
        names, own = whole.density.axis_names, part.density.axis_names
        self.is_shared = np.isin(names, own)
        # With the others first, the shared axes are whitened given those, as under the null.
        self.part_metric = part.normal.triangular(np.arange(len(part.normal.leading)))
        self.whole_metric = whole.normal.triangular(np.argsort(self.is_shared[whole.normal.leading], kind="stable"))
        self.shift = self.part_metric.log_volume - self.whole_metric.log_volume + np.sum(~self.is_shared) * LOG_ROOT_TAU
        self.below, self.above = [self._at_whole(whole.draws[0])], [self._at_part(part.draws[0])]

    def _log_ratio(self, white: Array, of_part: Array, of_whole: Array) -> Array:
        return of_part - of_whole + self.shift - np.sum(white[:, ~self.is_shared] ** 2 / 2 + LOG_ROOT_TAU, axis=1)

    def _at_whole(self, batch: Batch) -> Array:
        white = self.whole_metric.whitened(batch.x)
        return self._log_ratio(
            white, self.part.density(self.part_metric.points(white[:, self.is_shared])), batch.log_density
        )

    def _at_part(self, batch: Batch) -> Array:
        white = np.empty((len(batch.x), len(self.is_shared)))
        white[:, self.is_shared] = self.part_metric.whitened(batch.x)
        white[:, ~self.is_shared] = self.rng.standard_normal((len(white), np.sum(~self.is_shared)))
        return self._log_ratio(white, batch.log_density, self.whole.density(self.whole_metric.points(white)))

    @property
    def is_better(self) -> bool:
        """Than two bridges, each from a normal density."""
        spreads = [one.std() if np.isfinite(one).all() else math.inf for one in (self.below[0], self.above[0])]
        return max(spreads) < min(WIDEST_STEP, math.hypot(self.part.spread, self.whole.spread))

    def estimates(self) -> Iterator[LogEstimate]:
        """Of the part's integral over the whole's."""
        while True:
            yield bridge([by_chain(self.below), by_chain(self.above)])
            if self.part.draws.seconds(count := len(self.below)) + self.whole.draws.seconds(count) > 2 * PATIENCE:
                return
            for index in range(count, count + 1 + count // 4):
                self.below.append(self._at_whole(self.whole.draws[index]))
                self.above.append(self._at_part(self.part.draws[index]))
