# %% [markdown]
# # A scripted EEG pipeline
#
# One model at every channel and time point, imputed data, and planning the next study.
#
# In these simulated trials of 24 people, positive pictures raise the voltage from about 300 ms, most of all at Pz.

# %%
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import berm
from berm import brm_multiple, design_analysis, fit_many, prior

figures = Path("figures")
figures.mkdir(exist_ok=True)

gains = {"Fz": 0.0, "Cz": 0.5, "Pz": 1.0}
wave = {100: 0.0, 300: 1.0, 500: 3.0, 700: 1.5}  # µV at each time, in ms
eeg = pd.concat(
    berm.datasets.simulate_erp(24, 20, type_effect=gain * effect, interaction=0, seed=time + number)
    .rename(columns={"LPP": "voltage"})
    .assign(channel=channel, time=time)
    for number, (channel, gain) in enumerate(gains.items())
    for time, effect in wave.items()
)

# %% [markdown]
# ## Many fits
#
# One fit for each channel and time, on all cores. Run the script again and it reads them from the file.
# On a cluster, add `executor=dask.distributed.Client(address)`; the numbers stay the same.

# %%
effects = prior("normal(0, 2)", class_="b")
table = fit_many(
    "voltage ~ type + (type | subj)",
    eeg,
    prior=effects,
    contrasts={"type": "contr.sdif"},
    by=["channel", "time"],
    hypotheses={"type": "type2M1 = 0"},
    seed=1,
    file="pipeline.sqlite",
)

# %% [markdown]
# ## The table
#
# Look for failures and convergence problems before anything else.

# %%
assert table["Converged"].all() and (table["Error"] == "").all()
tests = table[table["Kind"] == "hypothesis"]
print(tests[["channel", "time", "Estimate", "CI.Lower", "CI.Upper", "log_BF10", "Evidence"]].round(2).to_string())

# %% [markdown]
# ## The time course
#
# Each Bayes factor speaks of its own channel and time. None is corrected for the number of tests.

# %%
figure, (above, below) = plt.subplots(2, sharex=True, figsize=(6, 5), layout="constrained")
for channel, rows in tests.groupby("channel"):
    above.plot(rows["time"], rows["Estimate"], marker="o", label=channel)
    above.fill_between(rows["time"], rows["CI.Lower"], rows["CI.Upper"], alpha=0.15)
    below.plot(rows["time"], rows["log_BF10"], marker="o")
below.axhline(np.log(10), color="grey", linestyle="--", label="BF10 = 10")
above.set(ylabel="Positive − neutral (µV)", title="Estimates with 95% intervals")
below.set(xlabel="Time (ms)", ylabel="ln BF10")
above.legend()
below.legend()
figure.savefig(figures / "pipeline_time_course.png", dpi=150)

# %% [markdown]
# ## Imputed data
#
# A mood score is missing for six people. Drawing from the observed scores stands in for an imputation program,
# which would also use the voltages. A real analysis needs twenty or more imputations.

# %%
rng = np.random.default_rng(1)
peak = eeg.query("channel == 'Pz' and time == 500")
people, observed = peak["subj"].unique(), rng.normal(size=18)
scores = [dict(zip(people, [*observed, *rng.choice(observed, 6)], strict=True)) for _ in range(3)]
imputed = [peak.assign(mood=peak["subj"].map(one)) for one in scores]
here = ThreadPoolExecutor(1)  # for a few quick fits, starting processes takes longer than fitting
print(brm_multiple("voltage ~ type + mood + (1 | subj)", imputed, prior=effects, seed=1, executor=here))


# %% [markdown]
# ## Planning the next study
#
# How many people would a study of a 1 µV effect need? Each contributes one difference between the picture types.
# Twelve simulations a size keep this script short. The intervals show why a real plan needs hundreds.


# %%
def next_study(people, seed):
    return {"difference": np.random.default_rng(seed).normal(1, 1.6, people)}


plan = design_analysis(
    "difference ~ 1",
    next_study,
    prior=prior("normal(0, 2)", class_="Intercept"),
    sizes=[10, 30, 60],
    hypotheses="Intercept = 0",
    nsim=12,
    seed=1,
    executor=here,
)
print(plan)
plan.plot().savefig(figures / "pipeline_design.png")
