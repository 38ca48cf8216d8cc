import json
import sys
import time

import arviz_stats.base  # noqa: F401  # berm imports it at its first fit; peers get their libraries imported too
import pandas as pd

import berm
import berm.samplers.gradient.nuts  # and with it Numba

job = json.loads(sys.argv[1])
data = pd.read_csv(job["data"])
start = time.perf_counter()
fit = berm.brm(
    berm.bf(job["formula"], *job["more"]),
    data,
    job["family"],
    [berm.prior(text, class_=name) for name, text in job["priors"].items()],
    contrasts=dict.fromkeys(job["sdif"], "contr.sdif"),
    cores=2,
    seed=job["seed"],
)
seconds = time.perf_counter() - start
print(fit)
result = {"fit": seconds, "ess": berm.diagnostics(fit)["Bulk_ESS"].min()}
if job["null"]:
    start = time.perf_counter()
    print(berm.hypothesis(fit, job["null"]))
    result["null"] = time.perf_counter() - start
print(json.dumps(result))
