"""Share out work that spends too much of its time in Python to gain from threads."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from joblib import Parallel, delayed

from tauflow.threads import thread_count

Result = TypeVar("Result")


def process_map(
    function: Callable[..., Result], jobs: Sequence[tuple[Any, ...]], parallel: bool = True
) -> Iterator[Result]:
    """Yield ``function(*job)`` for each job in order, from one process for each thread allowed."""
    pool = Parallel(thread_count() if parallel else 1, batch_size=1, return_as="generator")
    return pool(delayed(function)(*job) for job in jobs)
