"""Run independent pieces of work on the local cores."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from numba import config
from threadpoolctl import ThreadpoolController

from tauflow.errors import TauflowError

Item = TypeVar("Item")
Result = TypeVar("Result")
_PREFIX = "tauflow-worker"


def thread_count() -> int:
    """Return ``TAUFLOW_THREADS`` if it is set, or else as many threads as Numba would use."""
    setting = os.environ.get("TAUFLOW_THREADS", str(config.NUMBA_NUM_THREADS))
    if not setting.isdecimal() or int(setting) < 1:
        raise TauflowError(f"TAUFLOW_THREADS must be a positive whole number, not {setting!r}.")
    return int(setting)


def thread_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Return ``[function(item) for item in items]``, using threads unless already in one."""
    count = min(thread_count(), len(items))
    if count <= 1 or threading.current_thread().name.startswith(_PREFIX):
        return [function(item) for item in items]
    # A pool that lives only for the call cannot be broken by a fork.
    with ThreadPoolExecutor(count, _PREFIX) as pool:
        return list(pool.map(function, items))


class _SingleBlas(contextlib.ContextDecorator):
    """Keeps BLAS to one thread while any caller is inside.

    A threaded BLAS adds in an order that depends on its threads, and is slower on small matrices.
    """

    def __init__(self) -> None:
        self._lock, self._callers = threading.Lock(), 0

    @functools.cached_property
    def _controller(self) -> ThreadpoolController:
        import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which must be loaded first.

        return ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._limit = self._controller.limit(limits=1, user_api="blas")
            self._callers += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._limit.restore_original_limits()


single_blas = _SingleBlas()
