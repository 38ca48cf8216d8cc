"""What the collapsed engine would cost, from the design alone."""

import numpy as np

from berm.engines.collapsed.elimination import evaluation_cost
from berm.engines.collapsed.products import Arrangement, Factor
from berm.errors import UnsupportedError
from berm.model.spec import ModelSpec

MOST_PARAMETERS = 60
MOST_DENSE_COLUMNS = 5000
MOST_TERMS = 60_000_000


def seconds_an_evaluation(spec: ModelSpec) -> float:
    """A rough upper figure. Raises `UnsupportedError` before anything too large is allocated."""
    design, rows = spec.design, len(spec.design.y)
    if (count := len(spec.sds) + len(spec.cors)) > MOST_PARAMETERS:
        raise UnsupportedError(f"The collapsed engine takes up to {MOST_PARAMETERS} sds and correlations, not {count}.")
    factors = [Factor(c, z, len(g.levels)) for g, z, c in zip(design.groupings, design.z, design.codes, strict=True)]
    if design.se is not None and spec.has_sigma:
        factors.append(Factor(np.arange(rows), np.ones((rows, 1)), rows))
    columns = len(design.columns) + 1
    arrangement = Arrangement.of(factors, columns)
    blocks = terms = 0.0
    if arrangement.widest is not None:
        widest = factors[arrangement.widest]
        others = [factor for factor in factors if factor is not widest]
        met = np.full(widest.levels, float(columns))  # the columns that are not zero in each level
        for other in others:
            cells = np.unique(widest.codes * other.levels + other.codes)
            met += other.coefs * np.bincount(cells // other.levels, minlength=widest.levels)
        z = widest.z if design.se is None else widest.z / design.se[:, None]
        fingerprints = np.bincount(widest.codes, (z @ np.sqrt(np.arange(2, widest.coefs + 2))) ** 2)
        patterns = len(np.unique(fingerprints.astype(np.float32)))
        blocks = patterns * widest.coefs**3
        terms = widest.coefs**2 * min(float(met @ met), patterns * arrangement.ends[2])
    if arrangement.ends[2] > MOST_DENSE_COLUMNS**2 or terms > MOST_TERMS:
        raise UnsupportedError("The model's crossed factors or predictors are too many for the collapsed engine.")
    return evaluation_cost(arrangement, blocks, 3 * terms)
