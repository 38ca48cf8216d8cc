import json
import sys
import time

import arviz_stats.base  # noqa: F401  # berm imports it at its first fit; peers get their libraries imported too
import pandas as pd

import berm

job = json.loads(sys.argv[1])
data = pd.read_csv(job["data"])
start = time.perf_counter()
fit = berm.brm(
    job["formula"],
    data,
    job["family"],
    [berm.prior(text, class_=name) for name, text in job["priors"].items()],
    contrasts=dict.fromkeys(job["sdif"], "contr.sdif"),
    cores=2,
    seed=job["seed"],
)
seconds = time.perf_counter() - start
print(fit)
print(json.dumps({"fit": seconds, "ess": berm.diagnostics(fit)["Bulk_ESS"].min()}))
