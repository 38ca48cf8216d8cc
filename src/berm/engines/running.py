"""What long computations share: a progress bar, and control of BLAS threads."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController
from tqdm import tqdm

PROGRESS_DELAY = 2.0  # seconds


@cache
def _controller() -> Any:
    return ThreadpoolController()


def one_thread() -> AbstractContextManager[Any]:
    """Threads slow small factorisations down, and would make the last digits depend on the core count."""
    return _controller().limit(limits=1, user_api="blas")


@contextmanager
def progress_bar(label: str, show: bool) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with the share that is done. The bar appears, on stderr, only after a delay."""
    layout = "{desc} {percentage:3.0f}% |{bar}| {elapsed}<{remaining}"
    with tqdm(total=1000, desc=label, delay=PROGRESS_DELAY, leave=False, disable=not show, bar_format=layout) as bar:

        def report(done: float) -> None:
            bar.update(int(1000 * done) - bar.n)

        yield report
