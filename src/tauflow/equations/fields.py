"""Turn a listing into a field, by way of a module that is generated once and kept on disk."""

import functools
import hashlib
import os
import sys
import types
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs

from tauflow.engine.caching import fetch, store
from tauflow.engine.simd.calls import accumulate_memo
from tauflow.engine.system import Field, Part
from tauflow.engine.taps import Tap
from tauflow.equations.listing import Listing
lazy from tauflow.equations.source import write_source

# A module's name depends on the code that wrote it, so that an upgrade never reads a stale one.
_GENERATOR = b"".join(
    Path(__file__).with_name(name).read_bytes() for name in ("source.py", "operations.py")
)


@dataclass(frozen=True, kw_only=True)
class ListedField(Field):
    """A field that remembers what it was generated from."""

    listing: Listing

    def __reduce__(self) -> tuple[Any, ...]:
        return _field, (self.listing,)  # Another process has not generated the module yet.


def _field(listing: Listing) -> ListedField:
    module = _module(listing)
    return ListedField(module.evaluate, module.pull_back, accumulate_memo, listing=listing)


def part_of(listing: Listing, taps: tuple[Tap, ...]) -> Part:
    memo = _module(listing).MEMO
    return Part(_field(listing), taps, len(listing.outputs), (listing.weights,), memo)


@functools.cache
def _module(listing: Listing) -> types.ModuleType:
    digest = hashlib.sha256(_GENERATOR + repr(listing).encode()).hexdigest()[:24]
    folder = os.environ.get("TAUFLOW_CACHE_DIR") or platformdirs.user_cache_dir("tauflow")
    path = Path(folder, "equations", f"field_{digest}.py").absolute()
    if (source := fetch(path)) is None:
        store(path, source := write_source(listing).encode())
    # Numba keeps its machine code beside the file, and finds the module again by its name.
    module = sys.modules[f"tauflow_{path.stem}"] = types.ModuleType(f"tauflow_{path.stem}")
    exec(compile(b"\n" + source, path, "exec"), vars(module))  # Line 1 holds the checksum.
    return module
