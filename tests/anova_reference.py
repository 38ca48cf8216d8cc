"""The simulated designs of reference/anova_follow_up.json, analysed once."""

import json
from functools import cache
from pathlib import Path

import pandas as pd

from berm import anova_bf

R = json.loads((Path(__file__).parent / "reference" / "anova_follow_up.json").read_text())
DESIGNS = {
    "between": ("between", {"between": ["A", "B"]}),
    "ancova": ("between", {"between": ["A", "B"], "covariates": ["x"]}),
    "within": ("within", {"within": ["U", "V"], "subject": "s"}),
    "mixed": ("mixed", {"between": ["A"], "within": ["U"], "subject": "s"}),
    "mixed_ancova": ("mixed", {"between": ["A"], "within": ["U"], "covariates": ["x"], "subject": "s"}),
    "varying": ("mixed", {"between": ["A"], "within": ["U"], "covariates": ["z"], "subject": "s"}),
}


def data(name):
    return pd.DataFrame(R["data"][DESIGNS[name][0]])


def analyse(name, frame, **options):
    return anova_bf(frame, "y", **(DESIGNS[name][1] | {"seed": 1} | options))


@cache
def result(name):
    return analyse(name, data(name))
