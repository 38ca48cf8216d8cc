"""The simulated tables and brms's results on them, from reference/frontend.R and reference/families.R."""

import json
from pathlib import Path

import pandas as pd

REFERENCE = json.loads((Path(__file__).parent / "reference" / "frontend.json").read_text(encoding="utf-8"))


def reference_data(reference=REFERENCE):
    data = pd.DataFrame(reference["data"])
    for name, factor in reference["factors"].items():
        data[name] = pd.Categorical(data[name], factor["levels"], ordered=factor["ordered"])
    return data


def table_rows(table):
    return [";".join(row) for row in table[["prior", "class", "coef", "group", "lb", "ub"]].to_numpy()]
