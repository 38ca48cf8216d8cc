"""Times fit_many on the ERP model, each fit with a Bayes factor, with two workers and with one, and follows the memory
of the script and its workers. Usage: many_speed.py [fits], by default 1,000. It needs psutil."""

import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import berm

FITS = int(sys.argv[1]) if len(sys.argv) > 1 else 1000


def resident_megabytes():
    """Of this process, and of its children together."""
    script, workers = psutil.Process(), 0
    for child in script.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            workers += child.memory_info().rss
    return script.memory_info().rss / 1e6, workers / 1e6


def measured(data, outcomes, workers):
    samples, finished = [], threading.Event()

    def watch():
        while not finished.wait(0.5):
            samples.append(resident_megabytes())

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        table = berm.fit_many(
            "LPP ~ group * type + (type | subj)",
            data,
            prior=berm.prior("normal(0, 5)", class_="b"),
            contrasts={"group": "contr.sdif", "type": "contr.sdif"},
            outcomes=outcomes,
            hypotheses="type2M1 = 0",
            seed=1,
            file=Path(folder) / "fits.sqlite",
            workers=workers,
            silent=2,
        )
    seconds = time.perf_counter() - start
    finished.set()
    tests = table[table["Kind"] == "hypothesis"]
    print(f"{workers} worker(s): {seconds:.1f} s, {FITS / seconds:.2f} fits a second, start-up included")
    print(
        f"  {tests['log_BF10'].notna().sum()} Bayes factors of {FITS}, largest error "
        f"{tests['log_BF_error'].max():.1%}; {tests['Converged'].sum()} converged"
    )
    peaks = np.array([part.max(axis=0) for part in np.array_split(np.array(samples), min(10, len(samples)))])
    for name, row in zip(("script", "workers"), peaks.T, strict=True):
        print(f"  peak MB of the {name} in each tenth of the run:", *row.round().astype(int))
    return seconds, table


# 80 people with 60 trials each; the effect tested runs from none to large.
effects = np.linspace(0, 2.5, FITS)
columns = {f"y{i}": berm.datasets.simulate_erp(type_effect=effect, seed=i)["LPP"] for i, effect in enumerate(effects)}
data = pd.concat([berm.datasets.simulate_erp().drop(columns="LPP"), pd.DataFrame(columns)], axis=1)
(two, first), (one, second) = (measured(data, list(columns), workers) for workers in (2, 1))
print(f"Two workers have {one / two:.2f} times the throughput of one. Identical tables: {first.equals(second)}")
