"""Plain local threads, for shares of work too brief to send anywhere. Jobs use `parallel_map`."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from numba import config

from tauflow.errors import TauflowError

Item = TypeVar("Item")
Result = TypeVar("Result")
_this_thread = threading.local()


def thread_count() -> int:
    """Return ``TAUFLOW_THREADS`` if it is set, or else as many threads as Numba would use."""
    setting = os.environ.get("TAUFLOW_THREADS", str(config.NUMBA_NUM_THREADS))
    if not setting.isdecimal() or int(setting) < 1:
        raise TauflowError(f"TAUFLOW_THREADS must be a positive whole number, not {setting!r}.")
    return int(setting)


def in_worker() -> bool:
    """Say whether this thread is one of several that already share the cores."""
    return getattr(_this_thread, "working", False)


@contextlib.contextmanager
def as_worker() -> Iterator[None]:
    before, _this_thread.working = in_worker(), True
    try:
        yield
    finally:
        _this_thread.working = before


def thread_map(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    done: Callable[[int], None] = lambda count: None,
) -> list[Result]:
    """Return ``[function(item) for item in items]``, using threads unless already in a worker."""
    count, results = 1 if in_worker() else min(thread_count(), len(items)), []
    with contextlib.ExitStack() as stack:
        if count > 1:
            # A pool that lives only for the call cannot be broken by a fork.
            pool = ThreadPoolExecutor(count, "tauflow-worker")
            stack.callback(pool.shutdown, cancel_futures=True)
        for result in pool.map(as_worker()(function), items) if count > 1 else map(function, items):
            results.append(result)
            done(len(results))
    return results
