"""Keep compiled code on disk, where only the same source on the same processor finds it."""

import contextlib
import hashlib
import pickle
import types
from collections.abc import Iterator
from numbers import Number
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching, serialize

from tauflow.errors import TauflowError
from tauflow.files import replace_atomically

# Any kernel may use the engine's types, operators and table layouts without naming them.
_SOURCES = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
_ENGINE = hashlib.sha256(b"".join(_SOURCES)).digest()


def store(path: Path, content: bytes) -> None:
    """Write a cache file under a line with its checksum, or do without if the disk refuses."""
    with contextlib.suppress(OSError, TauflowError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replace_atomically(path) as file:
            file.write(_checksum(content) + b"\n" + content)


def fetch(path: Path) -> bytes | None:
    """Return what `store` wrote, or None if the file is absent or damaged."""
    try:
        checksum, _, content = path.read_bytes().partition(b"\n")
    except OSError:
        return None
    return content if checksum == _checksum(content) else None


def _checksum(content: bytes) -> bytes:
    return b"# " + hashlib.sha256(content).hexdigest().encode()  # A comment, in Python source.


def cache_for(function: Any) -> Any:
    """Return the cache to give to Numba's compiled form of ``function``."""
    try:
        return _Cache(function)
    except RuntimeError:  # Numba found no writable folder.
        return caching.NullCache()


class _Cache(caching.FunctionCache):
    """Numba's folders and serialisation, with one file named after all that shaped its code.

    Numba's own index overlooks callees in other files, and processes that write to it at once can
    pair one's entry with the other's code.
    """

    def _path(self, signature: Any, codegen: Any) -> Path:
        target = numba.__version__, codegen.magic_tuple(), bool(numba.config.BOUNDSCHECK)
        key = _ENGINE, target, signature, *_ingredients(self._py_func, set())
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
        return Path(self.cache_path, f"{self._impl.filename_base}.{digest}.nbc")

    def _load_overload(self, signature: Any, context: Any) -> Any:
        content = fetch(self._path(signature, context.codegen()))
        return None if content is None else self._impl.rebuild(context, pickle.loads(content))

    def _save_overload(self, signature: Any, result: Any) -> None:
        if self._impl.check_cachable(result):
            content = serialize.dumps(self._impl.reduce(result))
            store(self._path(signature, result.codegen), content)


def _ingredients(value: Any, seen: set[Any]) -> Iterator[Any]:
    """Yield the bytecode and the constants that compiling ``value`` reads, from whichever file."""
    value = getattr(value, "py_func", value)
    if isinstance(value, np.ndarray | np.generic):
        yield value.dtype, value.shape, value.tobytes()
    elif isinstance(value, Number | str):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from _ingredients(item, seen)
    elif isinstance(value, types.CodeType):
        yield value.co_code, value.co_names
        yield from _ingredients(value.co_consts, seen)
    elif isinstance(value, types.FunctionType) and value not in seen:
        seen.add(value)
        cells = tuple(cell.cell_contents for cell in value.__closure__ or ())
        named = tuple(_named(value.__code__, value.__globals__))
        yield from _ingredients((value.__code__, value.__defaults__, cells, named), seen)


def _named(code: types.CodeType, scope: dict[str, Any]) -> list[Any]:
    """List the globals that ``code`` may read, and the attributes of those that are modules."""
    found, scopes = [], [scope]
    for each in scopes:
        found += [each[name] for name in code.co_names if name in each]
        modules = (vars(value) for value in found if isinstance(value, types.ModuleType))
        scopes += [module for module in modules if not any(module is old for old in scopes)]
    inner = (value for value in code.co_consts if isinstance(value, types.CodeType))
    return found + [value for nested in inner for value in _named(nested, scope)]
