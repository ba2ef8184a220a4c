"""The one way to share out independent jobs: over the local cores, or any backend of joblib."""

import contextlib
import dataclasses
import io
import pickle
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any
lazy import asyncio

lazy import cloudpickle
lazy import joblib
lazy from joblib.parallel import ThreadingBackend, get_active_backend

from tauflow.blas import single_blas
from tauflow.errors import TauflowError
from tauflow.threads import as_worker, in_worker, thread_count, thread_map

_CONNECT_SECONDS = 10


def parallel_map[Item, Result](
    function: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    processes: bool = False,
    done: Callable[[int], None] = lambda count: None,
    keep: Callable[[int, Result], None] = lambda index, result: None,
) -> list[Result]:
    """Return ``[function(item) for item in items]``, with the same bits wherever the jobs run.

    They go to the backend that ``joblib.parallel_config`` names, if any. Otherwise they run on
    local threads or, with ``processes``, in local processes, which suit long jobs with much Python
    in them. A job's own jobs stay where it is. What a job changes in place may be lost, but an
    object that it was given and hands back is the caller's own again. ``done`` is told, from time
    to time, how many jobs have finished. ``keep`` is handed each result with its position as soon
    as it is ready, perhaps on another thread, so that an interrupt need not lose it.
    """
    local, results = not _backend_chosen(), {}

    def finish(index: int, result: Result) -> None:
        results[index] = result
        keep(index, result)

    if len(items) <= 1 or in_worker() or (local and not (processes and thread_count() > 1)):
        # joblib's own threads are polled every 10 ms, which is as long as a small fit's jobs take.
        with single_blas:
            thread_map(lambda index: finish(index, function(items[index])), range(len(items)), done)
    else:
        parcels = [_Parcel(function, item) for item in items]
        for index, answer in _sent_out(parcels, local):
            finish(index, parcels[index].opened(answer))
            done(len(results))
    return [results[index] for index in range(len(items))]


def _sent_out(parcels: Sequence[_Parcel], local: bool) -> Iterator[tuple[int, bytes]]:
    """Return each parcel's position and answer, as soon as the backend hands it over."""
    backend, workers = joblib.parallel.get_active_backend()
    options: dict[str, Any] = {}
    if backend.supports_return_generator:
        options["return_as"] = "generator_unordered"
    if local:
        # A terminal sends Ctrl-C to the workers too. It is for the caller, who then ends them.
        deaf = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
        workers, options = thread_count(), options | deaf
    pool = joblib.Parallel(workers, batch_size=1, **options)
    return pool(joblib.delayed(_work)(k, parcel.packed()) for k, parcel in enumerate(parcels))


def _backend_chosen() -> bool:
    # Whoever chose one has imported joblib. The others are spared the time that takes.
    if "joblib" not in sys.modules:
        return False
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


def _work(index: int, packed: bytes) -> tuple[int, bytes]:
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
    return index, buffer.getvalue()


@contextlib.contextmanager
def cluster(address: str) -> Iterator[None]:
    """Send the jobs to the Dask scheduler at ``address``."""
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
