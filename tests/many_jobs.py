"""Quick fits with known answers, and tasks that worker processes can import."""

import os
from concurrent.futures import Executor, Future

import numpy as np
import pandas as pd
from scipy import stats
from threadpoolctl import threadpool_info

from berm import fit_many, prior


class Inline(Executor):
    """Runs each task as it is submitted, and keeps it."""

    def __init__(self):
        self.tasks = []

    def submit(self, work, task):
        self.tasks.append(task)
        (future := Future()).set_result(work(task))
        return future


def channels(count):
    rng = np.random.default_rng(1)
    names = np.repeat([f"c{i}" for i in range(count)], 6)
    return pd.DataFrame(
        {"channel": names, "y": rng.normal(0.4, 0.5, len(names)), "s": rng.uniform(0.3, 0.6, len(names))}
    )


def closed_form(rows):
    """The mean's posterior mean and sd under a standard normal prior, and its log Bayes factor against zero."""
    precision = 1 + (rows["s"] ** -2).sum()
    mean, sd = (rows["y"] / rows["s"] ** 2).sum() / precision, precision**-0.5
    return mean, sd, stats.norm.logpdf(0) - stats.norm.logpdf(0, mean, sd)


def run(data, **changes):
    arguments = {
        "formula": "y | se(s) ~ 1",
        "prior": prior("normal(0, 1)", class_="Intercept"),
        "by": "channel",
        "hypotheses": "Intercept = 0",
        "seed": 1,
        "executor": Inline(),
        "silent": 2,
    }
    return fit_many(data=data, **arguments | changes)


def threads_or_death(task):
    """Dies always, or unless a path exists, which it first makes."""
    if task == "always":
        os._exit(1)
    if task and not task.exists():
        task.touch()
        os._exit(1)
    return max((library["num_threads"] for library in threadpool_info()), default=1)
