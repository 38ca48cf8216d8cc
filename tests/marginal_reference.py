"""The brms fit of reference/marginal_means.R, rebuilt around its draws."""

import json
from functools import cache
from pathlib import Path

import numpy as np
from made_fits import made_fit

from berm import prior

REFERENCE = json.loads((Path(__file__).parent / "reference" / "marginal_means.json").read_text())


@cache
def reference_fit():
    draws = {name: np.array([values]) for name, values in REFERENCE["draws"].items()}
    values = {name: draws[name] for name in draws if name.startswith(("b_", "sd_", "sigma", "Intercept"))}
    del values["b_Intercept"]
    effects = np.stack([draws[f"r_subj[s{i},Intercept]"] for i in range(1, 5)], axis=-1)[..., None]
    options = {"chains": 1, "draws": 40, "prior": prior("normal(0, 5)")}
    fit = made_fit(REFERENCE["formula"], REFERENCE["data"], values, effects=[effects], **options)
    assert set(fit.spec.coefficients) <= set(values)
    return fit
