"""Keep the linear algebra libraries to one thread."""

import contextlib
import functools
import os
import threading

from threadpoolctl import LibController, ThreadpoolController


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
