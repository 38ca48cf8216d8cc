"""A simulated event-related potential experiment."""

import numpy as np
import pandas as pd

from berm.errors import BermError, check_count


def simulate_erp(
    people: int = 80,
    trials: int = 60,
    *,
    intercept: float = 3.0,
    group_effect: float = 0.0,
    type_effect: float = 2.5,
    interaction: float = -1.0,
    sd_intercept: float = 1.5,
    sd_type: float = 0.8,
    cor: float = 0.3,
    sigma: float = 3.0,
    seed: int = 1,
) -> pd.DataFrame:
    """Late positive potentials (`LPP`, in µV) from a 2×2 mixed design, one row a trial.

    Half of the `people` (`subj`) are in each `group`, control and depression. Half of each person's `trials` show each
    `type` of picture, neutral and positive. The other arguments are the true parameters of
    `LPP ~ group * type + (type | subj)` under `contr.sdif`, where an effect is the second level minus the first.
    """
    check_count("seed", seed, 0)
    for name, count in (("people", people), ("trials", trials)):
        check_count(name, count, 2)
        if count % 2:
            raise BermError(f"{name} must be even, so that the design is balanced, not {count}.")
    if not (sd_intercept >= 0 and sd_type >= 0 and sigma >= 0 and -1 <= cor <= 1):
        raise BermError("sd_intercept, sd_type and sigma must not be negative, and cor must lie between -1 and 1.")
    rng = np.random.default_rng(seed)
    person, trial = np.divmod(np.arange(people * trials), trials)
    depressed, positive = (person >= people // 2).astype(int), (trial >= trials // 2).astype(int)
    shared, own = rng.standard_normal((2, people))[:, person]
    level = intercept + group_effect * (depressed - 0.5) + sd_intercept * shared
    slope = type_effect + interaction * (depressed - 0.5) + sd_type * (cor * shared + np.sqrt(1 - cor**2) * own)
    return pd.DataFrame(
        {
            "subj": [f"s{i + 1:03d}" for i in person],
            "group": pd.Categorical.from_codes(depressed, ["control", "depression"]),
            "type": pd.Categorical.from_codes(positive, ["neutral", "positive"]),
            "LPP": level + slope * (positive - 0.5) + rng.normal(0, sigma, len(person)),
        }
    )
