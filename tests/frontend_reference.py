"""The simulated table and brms's results on it, from reference/frontend.R."""

import json
from pathlib import Path

import pandas as pd

REFERENCE = json.loads((Path(__file__).parent / "reference" / "frontend.json").read_text(encoding="utf-8"))


def reference_data():
    data = pd.DataFrame(REFERENCE["data"])
    for name, factor in REFERENCE["factors"].items():
        data[name] = pd.Categorical(data[name], factor["levels"], ordered=factor["ordered"])
    return data


def table_rows(table):
    return [";".join(row) for row in table[["prior", "class", "coef", "group", "lb", "ub"]].to_numpy()]
