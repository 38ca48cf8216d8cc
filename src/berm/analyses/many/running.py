"""A run of jobs: checked, resumed, carried out and tabulated."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import pandas as pd

from berm.analyses.many import store
from berm.analyses.many.job import ESTIMATES, TESTS, Job, Row, carry_out, failed
from berm.analyses.many.workers import Failure, check_executor, completed, isolated
from berm.errors import BermError, BermWarning, ConvergenceWarning, check_count, warn
from berm.inference.diagnostics import COLUMNS as DIAGNOSTICS
from berm.running import progress_bar

Result = dict[str, Any]
EVIDENCE = ("log_evidence", "log_evidence_error")
COLUMNS = ("Kind", "Term", *ESTIMATES, *TESTS, *EVIDENCE, *DIAGNOSTICS, "N", "Converged", "Seed", "Warnings", "Error")
_TEXTS = ("Kind", "Term", "Evidence", "Note", "Warnings", "Error")


@dataclass(frozen=True)
class Run:
    seed: int | None
    file: str | os.PathLike[str] | None
    executor: Any
    workers: int | None
    silent: int

    def __post_init__(self) -> None:
        check_executor(self.executor, self.workers)
        if self.seed is not None:
            check_count("seed", self.seed, 0)

    def results(self, jobs: Callable[[int], Iterable[Job]], count: int) -> tuple[int, list[Result]]:
        """The run's seed, and a result for each of `jobs(seed)`, which are made only as workers need them."""
        results: dict[int, Result] = {}
        with store.opened(self.file) as kept, progress_bar("Fitting", self.silent < 2) as report:
            seed = kept.seed if self.seed is None else int(self.seed)

            def unfinished() -> Iterator[tuple[tuple[int, str, int], Job]]:
                for position, job in enumerate(jobs(seed)):
                    if found := kept.get(key := job.key):
                        results[position] = found
                    else:
                        yield (position, key, job.seed), job

            with closing(completed(carry_out, unfinished(), self.executor, self.workers)) as finished:
                for (position, key, own_seed), result in finished:
                    results[position] = result = failed(result, own_seed) if isinstance(result, Failure) else result
                    if result["rows"][0]["Kind"] != "failure":  # its cause may be gone by the next run
                        kept.put(key, result)
                    report(len(results) / count)
        return seed, [results[position] for position in range(count)]


def check_some_job_can_run(jobs: Iterable[Job]) -> None:
    """A mistake that all jobs share is raised at once, not reported in every row."""
    first = None
    for job in jobs:
        try:
            with isolated():
                job.request.check(job.fit(empty=True))
            return
        except BermError as error:
            first = first or error
    if first:
        raise first


def tabulate(labels: pd.DataFrame, results: Sequence[Result]) -> pd.DataFrame:
    """Each result's rows after its row of `labels`. Warns once of all that went wrong."""
    rows: list[Row] = [result["facts"] | row for result in results for row in result["rows"]]
    table = pd.DataFrame(rows, columns=list(COLUMNS))
    table = table.assign(**{name: [row.get(name, "") for row in rows] for name in _TEXTS}).astype({"N": "Int64"})
    owners = [position for position, result in enumerate(results) for _ in result["rows"]]
    fitted = table["Kind"] != "failure"
    for what, column, affected, category in (
        ("failed in whole or in part", "Error", table["Error"] != "", BermWarning),
        ("did not converge", "Warnings", fitted & ~table["Converged"], ConvergenceWarning),
        ("gave warnings", "Warnings", table["Converged"] & (table["Warnings"] != ""), BermWarning),
    ):
        if count := len({owners[i] for i in table.index[affected]}):
            first = table.loc[affected, column].iloc[0]
            warn(f"{count} of {len(results)} fits {what}; see the column {column}. The first: {first}", category)
    return pd.concat([labels.iloc[owners].reset_index(drop=True), table], axis=1)
