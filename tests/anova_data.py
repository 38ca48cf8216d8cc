"""Simulated factorial experiments."""

from itertools import product

import numpy as np
import pandas as pd


def experiment(seed, people, within=(), between=(), effect=0.3, slopes=0.4, missing=0.0, noise=1.0):
    """Long data with the within factors A, B, ... and the between factors G, H, ..., of so many levels."""
    rng = np.random.default_rng(seed)
    names = "ABCD"[: len(within)]
    data = pd.DataFrame(product(range(people), *map(range, within)), columns=["subject", *names])
    groups = np.unravel_index(data.subject % int(np.prod(between)), between) if between else ()
    data = data.assign(**dict(zip("GHI", groups, strict=False)), x=rng.normal(size=people)[data.subject])
    y = rng.normal(0, noise, len(data)) + rng.normal(size=people)[data.subject] + effect * data.x
    for name, levels in zip([*names, *"GHI"[: len(between)]], [*within, *between], strict=True):
        y += rng.normal(0, effect, levels)[data[name]]
        if name in names:
            y += rng.normal(0, slopes, (people, levels))[data.subject, data[name]]
    return data.assign(y=y)[rng.random(len(data)) >= missing].reset_index(drop=True)
