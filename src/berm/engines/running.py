"""What long computations share: a progress bar, and control of BLAS threads."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController
from tqdm import tqdm


@cache
def _controller() -> Any:
    return ThreadpoolController()


def one_thread() -> AbstractContextManager[Any]:
    """Threads slow small factorisations down, and would make the last digits depend on the core count."""
    return _controller().limit(limits=1, user_api="blas")


@contextmanager
def progress_bar(label: str, show: bool) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with the share that is done. The bar appears, on stderr, only after two seconds."""
    layout = "{desc} {percentage:3.0f}% |{bar}| {elapsed}<{remaining}"
    with tqdm(total=1000, desc=label, delay=2, leave=False, disable=not show, bar_format=layout) as bar:

        def report(done: float) -> None:
            bar.update(int(1000 * done) - bar.n)

        yield report
