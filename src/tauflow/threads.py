"""Run independent pieces of work on the local cores."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from numba import config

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
