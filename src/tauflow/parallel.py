"""The one way to share out independent jobs: over the local cores, or any backend of joblib."""

import contextlib
import dataclasses
import io
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from tauflow.errors import TauflowError
from tauflow.threads import as_worker, in_worker, single_blas, thread_count, thread_map

Item = TypeVar("Item")
Result = TypeVar("Result")
_CONNECT_SECONDS = 10


def parallel_map(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    processes: bool = False,
    done: Callable[[int], None] = lambda count: None,
) -> list[Result]:
    """Return ``[function(item) for item in items]``, with the same bits wherever the jobs run.

    They go to the backend that ``joblib.parallel_config`` names, if any. Otherwise they run on
    local threads or, with ``processes``, in local processes, which suit long jobs with much Python
    in them. A job's own jobs stay where it is. What a job changes in place may be lost, but an
    object that it was given and hands back is the caller's own again. ``done`` is told, from time
    to time, how many jobs have finished.
    """
    local = not _backend_chosen()
    if len(items) <= 1 or in_worker() or (local and not (processes and thread_count() > 1)):
        # joblib's own threads are polled every 10 ms, which is as long as a small fit's jobs take.
        with single_blas:
            return thread_map(function, items, done)
    import joblib

    parcels = [_Parcel(function, item) for item in items]
    # With a backend chosen, every worker is used unless parallel_config says otherwise.
    workers = thread_count() if local else joblib.parallel.get_active_backend()[1]
    pool = joblib.Parallel(workers, batch_size=1, return_as="generator")
    answers = pool(joblib.delayed(_work)(parcel.packed()) for parcel in parcels)
    results = []
    for answer, parcel in zip(answers, parcels, strict=True):
        results.append(parcel.opened(answer))
        done(len(results))
    return results


def _backend_chosen() -> bool:
    # Whoever chose one has imported joblib. The others are spared the time that takes.
    if "joblib" not in sys.modules:
        return False
    from joblib.parallel import ThreadingBackend, get_active_backend

    return not isinstance(get_active_backend(prefer="threads")[0], ThreadingBackend)


class _Parcel:
    """A job as bytes, which remembers the objects that went into it.

    Fits tell their parts apart by identity, which a round trip would lose. Bytes also keep Dask
    from storing an argument on one worker alone, whose death would then end the job.
    """

    def __init__(self, function: Callable[[Any], Any], item: Any) -> None:
        self._job = function, item
        self._sent: dict[int, Any] = {}

    def packed(self) -> bytes:
        import cloudpickle

        pickler = cloudpickle.Pickler(buffer := io.BytesIO())
        pickler.dump(self._job)
        self._sent = {n: value for n, value in pickler.memo.copy().values() if _is_part(value)}
        return buffer.getvalue()

    def opened(self, answer: bytes) -> Any:
        sent = self._sent

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, number: int) -> Any:
                return sent[number]

        return Unpickler(io.BytesIO(answer)).load()


def _is_part(value: Any) -> bool:
    return dataclasses.is_dataclass(type(value))


def _work(packed: bytes) -> bytes:
    import cloudpickle

    unpickler = pickle.Unpickler(io.BytesIO(packed))
    function, item = unpickler.load()
    received: dict[int, Any] = unpickler.memo.copy()
    numbers = {id(value): number for number, value in received.items() if _is_part(value)}

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            return numbers.get(id(value))

    with as_worker(), single_blas:
        result = function(item)
    Pickler(buffer := io.BytesIO()).dump(result)
    return buffer.getvalue()


@contextlib.contextmanager
def cluster(address: str) -> Iterator[None]:
    """Send the jobs to the Dask scheduler at ``address``."""
    import asyncio

    import joblib

    try:
        from distributed import Client, Security, connect
    except ImportError:
        raise TauflowError("A cluster needs Dask: pip install 'tauflow[dask]'.") from None

    # A Client that fails to connect holds up the exit, and then prints a traceback.
    async def knock() -> None:
        settings = Security().get_connection_args("client")
        await (await connect(address, _CONNECT_SECONDS, **settings)).close()

    try:
        asyncio.run(knock())
    except (OSError, ValueError) as error:
        raise TauflowError(
            f"No Dask scheduler answers at {address!r} ({error}). Give the address that "
            "`dask scheduler` printed, such as tcp://HOST:8786."
        ) from None
    with (
        Client(address, set_as_default=False) as client,
        joblib.parallel_config(backend="dask", client=client),
    ):
        yield
