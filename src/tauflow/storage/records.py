"""Turn objects into the schema's records, and records back into objects, checking every value."""

import base64
import functools
import json
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from tauflow.data.checks import MAX_ROWS
from tauflow.errors import TauflowError
from tauflow.storage.consistency import RULES, SIZES
from tauflow.storage.schema import ALIASES, ATTRIBUTES, BUILDERS, FIELDS, KINDS

Sizes = dict[str, int]
_SHARED = "channels", "columns", "regimes", "states"  # Sizes that a record's parts must agree on.
_RANGES: dict[str, Callable[[Any], Any]] = {
    "number": np.isreal,
    "finite": np.isfinite,
    "nonnegative": lambda x: (x >= 0) & (x < np.inf),
    "positive": lambda x: (x > 0) & (x < np.inf),
    "square": lambda x: x > 0,
    "integer": lambda x: isinstance(x, int) and abs(x) <= MAX_ROWS,
    "count": lambda x: isinstance(x, int) and 0 <= x <= MAX_ROWS,
}
_AS = {"flag": bool, "finite": float, "nonnegative": float, "positive": float}


class NewerError(Exception):
    """The file is whole, but a later release wrote it."""


def written(value: Any) -> Any:
    if kind := KINDS.get(type(value)):
        names = {field: ATTRIBUTES.get((kind, field), field) for field in FIELDS[kind]}
        return {"kind": kind} | {key: written(getattr(value, name)) for key, name in names.items()}
    if isinstance(value, np.ndarray):
        data = base64.b64encode(value.astype("<f8").tobytes()).decode()
        return {"shape": value.shape, "data": data}
    if isinstance(value, tuple | list):
        return [written(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, dict | str | int | float | None):
        kind = type(value).__name__
        raise TauflowError(f"The model file has no place for {kind}. See docs/model-file.md.")
    return value


@functools.cache
def options_of(spec: str) -> tuple[str, ...]:
    """Return the types that a field's type allows."""
    parts = (part.strip() for part in spec.split("|"))
    return tuple(o for p in parts for o in (options_of(ALIASES[p]) if p in ALIASES else [p]))


def read(value: Any, spec: str, sizes: Sizes, place: str) -> Any:
    """Raises a `ValueError` that names the ``place``. ``sizes`` gathers the named lengths."""
    for option in options_of(spec):
        if option.startswith("separate "):
            return read(value, option.removeprefix("separate "), {}, place)
        if listed := re.fullmatch(r"list(?:\[(\w+)\])? of (.+)", option):
            if isinstance(value, list):
                _agree(sizes, {listed[1] or "_": len(value)}, place)
                return tuple(read(item, listed[2], sizes, place) for item in value)
        elif not isinstance(value, dict):
            if _is_a(value, option):
                return _AS.get(option, lambda same: same)(value)
        elif option.startswith("map of "):
            each = option.removeprefix("map of ")
            return {key: read(item, each, sizes, place) for key, item in value.items()}
        elif "kind" in value:
            if value["kind"] not in FIELDS:
                raise NewerError(f"holds a {value['kind']!r:.40}, which this release does not know")
            if value["kind"] == option:
                return _record(value, sizes)
        elif array := re.fullmatch(r"(\w+)\[(.*)\]", option):
            values = np.frombuffer(base64.b64decode(value["data"]), "<f8").reshape(value["shape"])
            axes = array[2].split(", ")
            if values.ndim == len(axes) and _RANGES[array[1]](values).all():
                for axis, length in zip(axes, values.shape, strict=True):
                    _agree(sizes, {axis: length}, place)
                return values.copy()
    raise ValueError(f"{place} is not of the type {spec}")


def _is_a(value: Any, option: str) -> bool:
    if option in _RANGES:
        return type(value) in (int, float) and bool(_RANGES[option](value))
    if option in ("text", "flag"):
        return isinstance(value, str) if option == "text" else value in (True, False, None)
    literal = option == "null" or not option[0].isalpha()
    return literal and value == json.loads(option)


def _record(value: dict[str, Any], outer: Sizes) -> Any:
    kind, sizes, arguments = value["kind"], Sizes(), {}
    if unknown := set(value) - {"kind", *FIELDS[kind]}:
        raise NewerError(
            f"gives a {kind} the field {min(unknown)!r:.40}, which is new to this release"
        )
    for field, spec in FIELDS[kind].items():
        if field not in value and "null" not in options_of(spec):
            raise ValueError(f"a {kind} lacks its {field}")
        name = ATTRIBUTES.get((kind, field), field)
        arguments[name] = read(value.get(field), spec, sizes, f"{kind}.{field}")
    built = BUILDERS[kind](**arguments)
    _agree(sizes, SIZES[kind](built) if kind in SIZES else {}, kind)
    if kind in RULES and not RULES[kind](built):
        raise ValueError(f"the parts of a {kind} contradict each other")
    shared = (name for name in _SHARED if name in sizes and (kind, name) != ("dynamics", "states"))
    _agree(outer, {name: sizes[name] for name in shared}, kind)
    return built


def _agree(sizes: Sizes, found: Sizes, place: str) -> None:
    for name, size in found.items():
        expected = int(name) if name.isdecimal() else sizes.setdefault(name, size)
        if name != "_" and size != expected:
            raise ValueError(f"{place} has a size of {size}, where {expected} is needed")
