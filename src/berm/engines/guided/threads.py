"""Batches on several cores. Work is split without regard to their number, so that no result depends on it."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

import numpy as np

_MOST_THREADS = 4  # more would mostly wait for the interpreter's lock
_POOL: ContextVar[ThreadPoolExecutor | None] = ContextVar("pool", default=None)

Job = TypeVar("Job")
Result = TypeVar("Result")


@contextmanager
def using_cores(cores: int) -> Iterator[None]:
    with ThreadPoolExecutor(min(cores, _MOST_THREADS)) as pool:
        token = _POOL.set(pool if cores > 1 else None)
        try:
            yield
        finally:
            _POOL.reset(token)


def side_by_side(function: Callable[[Job], Result], jobs: Sequence[Job], is_worth_it: bool = True) -> list[Result]:
    """The function's result for each job, with NumPy's warnings off."""

    def quietly(job: Job) -> Result:
        with np.errstate(all="ignore"):
            return function(job)

    pool = _POOL.get()
    return list(pool.map(quietly, jobs) if pool and is_worth_it and len(jobs) > 1 else map(quietly, jobs))
