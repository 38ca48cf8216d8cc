"""Tasks spread over local processes or over any executor, a bounded number at a time."""

import threading
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from tqdm import tqdm

from berm.errors import BermError, check_count
from berm.running import one_thread

Tag = TypeVar("Tag")

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_IDLE_SECONDS = 30  # after which a local worker leaves, so that none outlives a killed script for long
_FEWEST_PENDING = 64  # on an executor of the user's, whose size is not always known
_TURN = threading.Lock()


@dataclass(frozen=True)
class Failure:
    reason: str

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        return cls(str(error) if isinstance(error, BermError) else f"{type(error).__name__}: {error}")


@contextmanager
def isolated() -> Iterator[list[warnings.WarningMessage]]:
    """Record one task's warnings. Those and BLAS's thread count belong to the process, so its threads take turns."""
    with _TURN, one_thread(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for for_developers in (DeprecationWarning, PendingDeprecationWarning, FutureWarning, ResourceWarning):
            warnings.simplefilter("ignore", for_developers)
        yield caught


def _new_worker() -> Any:
    from loky import ProcessPoolExecutor

    limits = dict.fromkeys(_THREAD_LIMITS, "1")
    return ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, initializer=_prepare_worker, env=limits)


def _prepare_worker() -> None:
    tqdm.set_lock(threading.RLock())  # its default is a semaphore, which a killed worker would leak


class _Local:
    """A pool for each worker: a death breaks a whole pool, and so costs only the task that was running."""

    tries = 2

    def __init__(self, workers: int | None) -> None:
        from loky import cpu_count

        self.capacity = workers or cpu_count()
        self._idle: list[Any] = []
        self._busy: dict[Future[Any], Any] = {}

    def submit(self, work: Callable[[Any], Any], task: Any) -> Future[Any]:
        pool = self._idle.pop() if self._idle else _new_worker()
        future = _submit(pool, work, task)
        self._busy[future] = pool
        return future

    def release(self, future: Future[Any]) -> None:
        pool = self._busy.pop(future)
        if isinstance(future.exception(), BrokenExecutor):
            pool.shutdown(kill_workers=True)
        else:
            self._idle.append(pool)

    def close(self) -> None:
        for pool in (*self._idle, *self._busy.values()):
            pool.shutdown(kill_workers=True)


class _Borrowed:
    """An executor of the user's. Replacing its dead workers and shutting it down are not berm's to do."""

    tries = 1

    def __init__(self, executor: Any, workers: int | None) -> None:
        if hasattr(executor, "get_executor"):  # a Dask client, whose own futures are of another kind
            workers = workers or sum(executor.nthreads().values())
            executor = executor.get_executor(pure=False)
        self.capacity = 2 * workers if workers and workers > _FEWEST_PENDING / 2 else _FEWEST_PENDING
        self._executor = executor
        self._busy: set[Future[Any]] = set()

    def submit(self, work: Callable[[Any], Any], task: Any) -> Future[Any]:
        self._busy.add(future := _submit(self._executor, work, task))
        return future

    def release(self, future: Future[Any]) -> None:
        self._busy.remove(future)

    def close(self) -> None:
        for future in self._busy:
            future.cancel()


def _submit(executor: Any, work: Callable[[Any], Any], task: Any) -> Future[Any]:
    try:
        return executor.submit(work, task)
    except BrokenExecutor as error:
        refused: Future[Any] = Future()
        refused.set_exception(error)
        return refused


def check_executor(executor: Any, workers: int | None) -> None:
    if workers is not None:
        check_count("workers", workers)
    if executor is not None and (isinstance(executor, type) or not hasattr(executor, "submit")):
        raise BermError(f"executor must be a concurrent.futures executor or a Dask client, not {executor!r}.")


def completed(
    work: Callable[[Any], Any], tasks: Iterable[tuple[Tag, Any]], executor: Any, workers: int | None
) -> Generator[tuple[Tag, Any], None, None]:
    """Each task's tag with `work(task)` or a `Failure`, as they finish. Close it to stop the tasks under way."""
    pool = _Local(workers) if executor is None else _Borrowed(executor, workers)
    waiting = iter(tasks)
    pending: dict[Future[Any], tuple[Tag, Any, int]] = {}
    try:
        while True:
            while len(pending) < pool.capacity and (entry := next(waiting, None)):
                pending[pool.submit(work, entry[1])] = (*entry, 1)
            if not pending:
                return
            for future in wait(pending, return_when=FIRST_COMPLETED).done:
                tag, task, tried = pending.pop(future)
                pool.release(future)
                error = BermError("The executor cancelled this fit.") if future.cancelled() else future.exception()
                if error is None:
                    yield tag, future.result()
                elif not isinstance(error, BrokenExecutor):
                    yield tag, Failure.of(error)
                elif tried < pool.tries:
                    pending[pool.submit(work, task)] = (tag, task, tried + 1)
                else:
                    yield tag, Failure(f"A worker process died, perhaps for lack of memory. {error}")
    finally:
        pool.close()
