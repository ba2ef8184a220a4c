"""Plain local threads, for shares of work too brief to send anywhere. Jobs use `parallel_map`."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from numba import config
from threadpoolctl import LibController, ThreadpoolController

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


class _SingleBlas(contextlib.ContextDecorator):
    """Keeps BLAS to one thread while any caller is inside.

    A threaded BLAS adds in an order that depends on its threads, and is slower on small matrices.
    """

    def __init__(self) -> None:
        self._lock, self._callers = threading.Lock(), 0
        if hasattr(os, "register_at_fork"):  # A child must not inherit the lock while it is held.
            lock = self._lock
            os.register_at_fork(
                before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
            )

    @functools.cached_property
    def _libraries(self) -> list[LibController]:
        import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which must be loaded first.

        return ThreadpoolController().select(user_api="blas").lib_controllers

    def _counts(self) -> list[int]:
        return [library.num_threads for library in self._libraries]

    def _set(self, counts: list[int]) -> None:
        def apply() -> None:
            for library, count in zip(self._libraries, counts, strict=True):
                library.set_num_threads(count)

        # threadpoolctl heeds only the first thread that sets OpenBLAS, for as long as it lives.
        # One that ends at once shuts no later caller out.
        if self._counts() != counts:
            (setter := threading.Thread(target=apply)).start()
            setter.join()
        if self._counts() != counts:  # This thread may be that first one.
            apply()

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._original = self._counts()
                self._set([1] * len(self._original))
            self._callers += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._set(self._original)


single_blas = _SingleBlas()
