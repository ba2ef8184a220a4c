"""How kernels are compiled and cached, and the notice that a first run gives."""

import functools
import hashlib
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import event

# Numba notices a change to a function's own file but not to the files of its callees, so the
# engine's digest goes into every cached name.
_SOURCES = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
_DIGEST = hashlib.sha256(b"".join(_SOURCES)).hexdigest()[:8]


def _cached(decorator: Callable[..., Any], function: Any) -> Any:
    function.__qualname__ = f"{function.__name__}_{_DIGEST}"
    try:
        return decorator(cache=True, error_model="numpy")(function)
    except RuntimeError:  # Numba found no writable cache folder.
        return decorator(error_model="numpy")(function)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls: cached on disk, and free of the interpreter lock."""
    return _cached(functools.partial(numba.njit, nogil=True), function)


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
    # The twin is the one renamed, so that pickle still finds the function by its own name.
    twin = types.FunctionType(function.__code__, function.__globals__, function.__name__)
    compiled = _cached(functools.partial(numba.cfunc, signature), twin)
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
