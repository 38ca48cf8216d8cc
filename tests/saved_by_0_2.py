"""Samples of models that berm 0.2.0 fitted, and that later releases refuse, or read or store differently.

They were made once, by running this among the tests of berm 0.2.0. Never make them again with a later release.
"""

import json

import numpy as np
import pandas as pd
from made_fits import made_fit
from saved_samples import FORMAT, SAMPLES, values

import berm


def table() -> pd.DataFrame:
    rng, count = np.random.default_rng(2), 24
    errors = rng.uniform(0.2, 0.6, count)
    return pd.DataFrame(
        {
            "y": rng.gamma(4, 0.5, count),
            "x": rng.normal(size=count),
            "z": rng.normal(size=count),
            "sei": errors,
            "vi": errors**2,
            "dose": pd.Categorical(np.resize([10, 20, 20, 50, 10], count)),
            "arm": np.resize(["a", "b", "c"], count),
            "spaced": np.resize(["on", "on ", " off", "on", " off", "on ", "on"], count),
            "cased": np.resize(["yes", "Yes", "no", "no"], count),
            "site": np.resize(["s1", "s1 ", "S1", "s2", " s2"], count),
            "numerals": np.resize(["-2", "-1", "0", "1", "2", "10"], count),
            "gap": pd.Categorical(np.resize([1, 2, 4, 5, 5], count), [1, 2, 3, 4, 5], ordered=True),
            "email": [f"person{i}@example.org" for i in range(count)],
        }
    )


def _models():
    data = table()
    sites = sorted(set(data.site))
    yield "fcor_free_sigma", "y ~ x + fcor(V)", {"data2": {"V": np.diag(data.vi) + 0.01}}
    yield "se_of_variance", "y | se(vi) ~ 1 + (1 | arm)", {}
    yield (
        "functions",
        "y ~ I(x - max(x, z)):z + I(z - mean(z, 0.2)) + as.numeric(dose) + arm",
        {"family": berm.Gamma(), "contrasts": {"arm": [[-1], [0], [1]]}},
    )
    yield (
        "spelling",
        'y ~ spaced + cased + x:I(spaced == "on ") + ordered(numerals) + (1 | gr(site, cov = A))',
        {"data2": {"A": pd.DataFrame(np.eye(5) + 0.2, sites, sites)}},
    )
    yield "ordered_numerals", "ordered(numerals) ~ x + mo(gap)", {"family": "cumulative"}
    yield "unused_category", "gap ~ x + mo(ordered(numerals))", {"family": "cumulative"}
    yield "cased_response", "cased ~ x", {"family": "categorical"}
    yield "spaced_response", "spaced ~ x", {"family": "categorical"}
    steps = {"step": np.resize([0, 3, 1, 2, 2], 24), "grade": np.resize([1, 2, 2, 3], 24), "half": np.arange(24) // 12}
    yield (
        "shares_and_rescor",
        berm.bf("mvbind(y, x, z) ~ mo(step) * mo(grade) + mo(half) + (1 | p | arm)", rescor=True),
        {"data": data.drop(columns=["dose", "gap", "numerals"]).assign(**steps)},
    )


if __name__ == "__main__":
    assert FORMAT == 1
    for name, formula, options in _models():
        if (path := SAMPLES / "format1" / f"earlier_{name}.nc").exists():
            continue
        fit = made_fit(formula, chains=2, draws=15, **{"data": table()} | options)
        fit.save(path)
        path.with_suffix(".json").write_text(json.dumps(values(fit)) + "\n")
