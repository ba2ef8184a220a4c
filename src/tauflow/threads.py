"""Plain local threads, for shares of work too brief to send anywhere. Jobs use `parallel_map`."""

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from numba import config
lazy import joblib
lazy from joblib.parallel import get_active_backend

from tauflow.blas import single_blas
from tauflow.errors import TauflowError

_this_thread = threading.local()
_FEWEST_SHARED = 200  # Values. A default fit of so many takes as long on two threads as on one.
_QUOTAS = Path("/sys/fs/cgroup/cpu.max"), Path("/sys/fs/cgroup/cpu/cpu.cfs_quota_us")


def thread_count() -> int:
    """Return ``TAUFLOW_THREADS`` or else the cores, but no more than joblib's ``n_jobs``."""
    setting = os.environ["TAUFLOW_THREADS"] if "TAUFLOW_THREADS" in os.environ else str(_cores())
    if not setting.isdecimal() or int(setting) < 1:
        raise TauflowError(f"TAUFLOW_THREADS must be a positive whole number, not {setting!r}.")
    # Whoever configured joblib has imported it. The others are spared the time that takes.
    if "joblib" not in sys.modules:
        return int(setting)
    jobs = get_active_backend()[1] or int(setting)
    return min(int(setting), jobs if jobs > 0 else max(_cores() + 1 + jobs, 1))


@functools.cache
def _cores() -> int:
    """Return ``NUMBA_NUM_THREADS`` if it is set, or else joblib's count of the cores."""
    # Without a quota the two agree, and joblib need not be imported.
    quota = any(os.access(path, os.R_OK) and path.read_text()[:1].isdigit() for path in _QUOTAS)
    if "NUMBA_NUM_THREADS" in os.environ or not (quota or "LOKY_MAX_CPU_COUNT" in os.environ):
        return config.NUMBA_NUM_THREADS
    return joblib.cpu_count()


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


def threads_for(values: int) -> contextlib.AbstractContextManager[None]:
    """Keep work on few ``values`` to one thread, since others would wait for the interpreter."""
    return as_worker() if values < _FEWEST_SHARED else contextlib.nullcontext()


def thread_map[Item, Result](
    function: Callable[[Item], Result],
    items: Sequence[Item],
    done: Callable[[int], None] = lambda count: None,
) -> list[Result]:
    """Return ``[function(item) for item in items]``, using threads unless already in a worker."""
    count, results = 1 if in_worker() else min(thread_count(), len(items)), []
    with contextlib.ExitStack() as stack:
        if count > 1:
            # A pool that lives only for the call cannot be broken by a fork.
            pool = ThreadPoolExecutor(count, "tauflow-worker", single_blas.inherit)
            stack.callback(pool.shutdown, cancel_futures=True)
        for result in pool.map(as_worker()(function), items) if count > 1 else map(function, items):
            results.append(result)
            done(len(results))
    return results
