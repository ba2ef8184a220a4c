"""Timing, isolation and tables, for all the benchmarks."""

import itertools
import math
import multiprocessing
import os
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any
from unittest import mock

_THREAD_SETTINGS = ("TAUFLOW_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# By default glibc hands large arrays back to the system, and libraries that allocate at every step
# then spend much of their time on page faults.
_KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**36)}


def best_time(function: Callable[[], Any], seconds: float = 0.5, least: int = 3) -> float:
    """Return the shortest wall-clock time of a call, over ``seconds`` and ``least`` calls."""
    best, calls, end = math.inf, 0, time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or calls < least:
        function()
        best, calls = min(best, time.perf_counter() - start), calls + 1
    return best


def isolated(function: Callable[..., Any], *arguments: Any, cores: int = 1, **settings: str) -> Any:
    """Call a function in a new process, pinned to ``cores`` cores and told to use as many threads.

    ``settings`` are further environment variables. Pinning needs Linux.
    """
    allowed = sorted(os.sched_getaffinity(0))
    if len(allowed) < cores:
        raise SystemExit(f"This benchmark needs {cores} cores, but has {len(allowed)}.")
    environment = dict.fromkeys(_THREAD_SETTINGS, str(cores)) | _KEEP_MEMORY | settings
    spawn = multiprocessing.get_context("spawn")
    with (
        mock.patch.dict(os.environ, environment),
        ProcessPoolExecutor(1, spawn, os.sched_setaffinity, (0, allowed[-cores:])) as pool,
    ):
        return pool.submit(function, *arguments).result()


def on_each_core(
    function: Callable[..., Any], jobs: Sequence[tuple], warm_up: tuple | None = None
) -> list[Any]:
    """Return ``[function(*job) for job in jobs]``, from one process of one thread for each core.

    Each process first runs the ``warm_up`` job, so that no other pays for loading code.
    """
    spawn, first = multiprocessing.get_context("spawn"), (function, warm_up) if warm_up else ()
    with (
        mock.patch.dict(os.environ, dict.fromkeys(_THREAD_SETTINGS, "1")),
        ProcessPoolExecutor(len(os.sched_getaffinity(0)), spawn, *first) as pool,
    ):
        return list(pool.map(function, *zip(*jobs, strict=True)))


def print_table(title: str, headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a Markdown table under a heading."""
    print(f"\n## {title}\n")
    for row in itertools.chain([headings, ["---"] * len(headings)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def milliseconds(seconds: float) -> str:
    return f"{float(f'{1e3 * seconds:.3g}'):,g} ms"


def against_target(ratio: float, target: float) -> str:
    """Describe a speed-up beside the least that is wanted."""
    return f"{ratio:.2f}x ({'meets' if ratio >= target else 'MISSES'} {target:g}x)"
