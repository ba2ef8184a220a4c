"""How kernels are compiled, and the notice that a first run gives."""

import contextlib
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numba
from numba.core import ccallback, event, sigutils

from tauflow.engine.caching import cache_for


@contextlib.contextmanager
def _interrupt_held() -> Iterator[None]:
    """Put off one Ctrl-C until the end. Raised in a callback from LLVM, it would be swallowed."""
    handler, held = signal.getsignal(signal.SIGINT), []
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, lambda *_: held.append(signal.signal(signal.SIGINT, handler)))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            signal.raise_signal(signal.SIGINT)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls: cached on disk, and free of the interpreter lock."""
    compiled = numba.njit(error_model="numpy", nogil=True)(function)
    if not numba.config.DISABLE_JIT:
        compiled._cache, compiled.compile = cache_for(function), _interrupt_held()(compiled.compile)
    return compiled


def routine(function: Callable[..., Any]) -> Any:
    """Compile a function that only compiled code calls. It is cached with its callers."""
    return numba.njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a routine that must disappear into the loops that call it."""
    return numba.njit(
        error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True
    )(function)


class Address(int):
    """Where a compiled function lies in this process. A copy in another finds its own."""

    origin: tuple[Callable[..., Any], Any]
    compiled: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return address_of, self.origin


_ADDRESSES: dict[tuple[Callable[..., Any], Any], Address] = {}


def address_of(function: Callable[..., Any], signature: Any) -> Address:
    """Compile a function that kernels call by its address. It stays alive for good."""
    if (known := _ADDRESSES.get(origin := (function, signature))) is not None:
        return known
    types = sigutils.normalize_signature(signature)
    compiled = ccallback.CFunc(function, types, locals={}, options={"error_model": "numpy"})
    compiled._cache = cache_for(function)
    with _interrupt_held():
        compiled.compile()
    address = Address(compiled.address)
    address.origin, address.compiled = origin, compiled
    return _ADDRESSES.setdefault(origin, address)  # Of threads that race, all get the first's.


class _FirstRunNotice(event.Listener):
    given = False

    def on_start(self, started: event.Event) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("tauflow.") and not self.given:
            self.given = True
            print("tauflow: compiling for this machine; later runs skip this.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _FirstRunNotice())
