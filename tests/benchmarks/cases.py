"""The models of the speed benchmark, on seeded simulated data."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

import berm
from berm.families import FAMILIES
from berm.families.base import Parameters
from berm.families.links import LINKS
from berm.families.maths import NUMPY


@dataclass(frozen=True)
class Case:
    formula: str
    simulate: Callable[[], pd.DataFrame]
    file: str = ""  # the name under which --data looks for a table with the same columns
    family: str = "gaussian"
    sdif: tuple[str, ...] = ()  # two-level factors, coded -0.5 and 0.5
    priors: dict[str, str] = field(default_factory=dict)  # by class


def studies():
    rng = np.random.default_rng(1)
    se = rng.uniform(0.12, 0.4, 18)
    return pd.DataFrame(
        {"Author": [f"study {i}" for i in range(18)], "TE": rng.normal(0.55, np.hypot(0.3, se)), "seTE": se}
    )


def reading(subjects=60, items=48):
    """Subjects crossed with items in a Latin square, with a few trials lost."""
    rng = np.random.default_rng(2)
    subj, item = np.divmod(np.arange(subjects * items), items)
    x = (subj + item) % 2 - 0.5

    def varying(codes, intercept, slope):
        return rng.normal(0, intercept, codes.max() + 1)[codes] + rng.normal(0, slope, codes.max() + 1)[codes] * x

    log_rt = 6 + 0.08 * x + varying(subj, 0.25, 0.05) + varying(item, 0.1, 0.03) + rng.normal(0, 0.3, len(x))
    logit = 1.5 - 0.6 * x + varying(subj, 0.7, 0.3) + varying(item, 0.5, 0)
    columns = {"subj": subj, "item": item, "cond": np.where(x > 0, "hard", "easy"), "rt": np.exp(log_rt)}
    return pd.DataFrame(columns | {"correct": (rng.logistic(size=len(x)) < logit) * 1})[rng.random(len(x)) > 0.03]


WEAK = {"b": "normal(0, 1)", "sd": "normal(0, 1)", "cor": "lkj(2)"}
CASES = {
    "meta": Case(
        "TE | se(seTE) ~ 1 + (1 | Author)",
        studies,
        "thirdwave.csv",
        priors={"Intercept": "normal(0, 1)", "sd": "cauchy(0, 0.5)"},
    ),
    "erp": Case(
        "LPP ~ group * type + (type | subj)",
        berm.datasets.simulate_erp,
        "lpp.csv",
        sdif=("group", "type"),
        priors=dict.fromkeys(["Intercept", "b", "sd", "sigma"], "normal(0, 5)") | {"cor": "lkj(2)"},
    ),
    "crossed": Case("rt ~ cond + (cond | subj) + (cond | item)", reading, "reading.csv", "lognormal", ("cond",), WEAK),
}
CASES["bernoulli"] = Case(
    "correct ~ cond + (cond | subj) + (1 | item)", reading, "reading.csv", "bernoulli", ("cond",), WEAK
)


def of_family(family):
    """30 people with 20 trials each, drawn from the family with a varying intercept."""
    rng = np.random.default_rng(3)
    subj, x = np.repeat(range(30), 20), np.tile([-0.5, 0.5], 300)
    eta = 0.4 + 0.4 * x + rng.normal(0, 0.3, 30)[subj]
    values = {"sigma": 0.5, "nu": 5, "alpha": 3, "beta": 0.6, "shape": 3, "phi": 10, "ndt": 0.3, "bs": 1.5, "bias": 0.5}
    values |= {"zi": 0.2, "hu": 0.2, "zoi": 0.15, "coi": 0.4, "disc": 1, "trials": np.full(600, 10)}
    values |= {"eta": eta, "etas": [eta, -eta], "thresholds": [-1, 0.3, 1.5]}
    y = family.draw(rng, Parameters(NUMPY, LINKS[family.link], **values)) * 1
    return pd.DataFrame({"y": y, "x": x, "subj": subj, "n": 10, "upper": (rng.logistic(size=600) < 1.5 * eta) * 1})


_TERMS = {"": "", "trials": " | trials(n)", "dec": " | dec(upper)"}
FAMILY_CASES = {
    f"family:{name}": Case(f"y{_TERMS[family.needs]} ~ x + (1 | subj)", partial(of_family, family), family=name)
    for name, family in FAMILIES.items()
}
CASES |= FAMILY_CASES
