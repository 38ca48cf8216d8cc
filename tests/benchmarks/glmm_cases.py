"""Seeded simulated data for mixed models that are not Gaussian."""

import numpy as np
import pandas as pd


def _varying(rng, codes, sd):
    return rng.normal(0, sd, codes.max() + 1)[codes]


def counts():
    """`y ~ arm * week + baseline + (week | subj)`, poisson: 150 patients at up to 8 visits."""
    rng = np.random.default_rng(41)
    subj, visit = np.divmod(np.arange(150 * 8), 8)
    arm, week, baseline = subj % 2 - 0.5, visit / 7 - 0.5, _varying(rng, subj, 1)
    eta = 1.1 - 0.2 * arm - 0.3 * week - 0.25 * arm * week + 0.4 * baseline
    eta += _varying(rng, subj, 0.5) + _varying(rng, subj, 0.35) * week
    data = pd.DataFrame({"subj": subj, "arm": arm, "week": week, "baseline": baseline, "y": rng.poisson(np.exp(eta))})
    return data[rng.random(len(data)) > 0.08]


def ratings():
    """`y ~ cond + (cond | subj) + (1 | item)`, cumulative: 50 people rate 32 items from 1 to 7."""
    rng = np.random.default_rng(42)
    subj, item = np.divmod(np.arange(50 * 32), 32)
    cond = (subj + item) % 2 - 0.5
    latent = 0.7 * cond + _varying(rng, subj, 1) + _varying(rng, subj, 0.5) * cond + _varying(rng, item, 0.6)
    y = 1 + np.searchsorted([-2.8, -1.6, -0.6, 0.3, 1.3, 2.6], latent + rng.logistic(size=len(cond)))
    return pd.DataFrame({"subj": subj, "item": item, "cond": cond, "y": y})


def latencies():
    """`y ~ cond + (cond | subj)`, exgaussian: 40 people with 80 trials each, in seconds."""
    rng = np.random.default_rng(43)
    subj, trial = np.divmod(np.arange(40 * 80), 80)
    cond = trial % 2 - 0.5
    centre = 0.45 + 0.04 * cond + _varying(rng, subj, 0.06) + _varying(rng, subj, 0.02) * cond
    y = rng.normal(centre, 0.05) + rng.exponential(0.15, len(cond))
    return pd.DataFrame({"subj": subj, "cond": cond, "y": y})[rng.random(len(cond)) > 0.04]
