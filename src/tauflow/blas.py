"""Keep the linear algebra libraries to one thread."""

import contextlib
import functools
import os
import threading

from threadpoolctl import LibController, ThreadpoolController


class _SingleBlas(contextlib.ContextDecorator):
    """Keeps BLAS to one thread while any caller is inside.

    A threaded BLAS adds in an order that depends on its threads, and is slower on small matrices.
    Some builds have one limit for the process, which the last caller to leave restores. OpenMP and
    MKL have one for each thread.
    """

    def __init__(self) -> None:
        self._lock, self._callers = threading.Lock(), 0
        self._thread = threading.local()
        self._shared: dict[int, int] = {}  # The limits to restore, by library.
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

    def _apply(self, counts: list[int]) -> None:
        for library, count in zip(self._libraries, counts, strict=True):
            if library.num_threads != count:
                library.set_num_threads(count)

    def _set(self, counts: list[int]) -> None:
        # threadpoolctl heeds only the first thread that sets OpenBLAS, for as long as it lives.
        # One that ends at once shuts no later caller out.
        if self._counts() != counts:
            (setter := threading.Thread(target=self._apply, args=[counts])).start()
            setter.join()
            self._apply(counts)  # This thread may be that first one, or have a limit of its own.

    def inherit(self) -> None:
        """Extend any limit in force to a new thread that ends before the limit does."""
        if self._callers:
            self._apply([1] * len(self._libraries))

    def __enter__(self) -> None:
        with self._lock:
            found = self._counts()
            if self._callers:  # A limit that has not reached this thread is not shared.
                self._shared = {k: n for k, n in self._shared.items() if found[k] == 1}
            else:
                self._shared = dict(enumerate(found))
            self._set([1] * len(found))
            vars(self._thread).setdefault("found", []).append(found)
            self._callers += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._callers -= 1
            shared = dict.fromkeys(self._shared, 1) if self._callers else self._shared
            self._set([shared.get(k, n) for k, n in enumerate(self._thread.found.pop())])


single_blas = _SingleBlas()
