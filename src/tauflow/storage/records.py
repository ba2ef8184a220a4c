"""Turn objects into the schema's records, and records back into objects, checking every value."""

import base64
import functools
import json
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tauflow.data.checks import MAX_ROWS
from tauflow.errors import TauflowError
from tauflow.storage.consistency import RULES, SIZES
from tauflow.storage.schema import ALIASES, ATTRIBUTES, BUILDERS, CONVERSIONS, FIELDS, KINDS

Sizes = dict[str, int]
_SHARED = {"channels", "columns", "regimes", "states"}  # Sizes on which a record's parts agree.
_RANGES: dict[str, Callable[[Any], Any]] = {
    "number": lambda x: True,
    "finite": lambda x: abs(x) < np.inf,
    "nonnegative": lambda x: 0 <= x < np.inf,
    "positive": lambda x: 0 < x < np.inf,
    "square": lambda x: x > 0,
    "integer": lambda x: isinstance(x, int) and abs(x) <= MAX_ROWS,
    "count": lambda x: isinstance(x, int) and 0 <= x <= MAX_ROWS,
}
_PLAIN = dict, str, int, float, bool, type(None)
_FLOATS = "finite", "nonnegative", "positive"


class NewerError(Exception):
    """The file is whole, but a later release wrote it."""


@functools.cache
def _fields_of(kind: str) -> dict[str, tuple[str, str, str]]:
    """Return each field's attribute, its type, and its name in a message."""
    return {
        field: (ATTRIBUTES.get((kind, field), field), spec, f"{kind}.{field}")
        for field, spec in FIELDS[kind].items()
    }


def _same(value: Any) -> Any:
    return value


def written(value: Any) -> Any:
    if type(value) in _PLAIN:
        return value
    if kind := KINDS.get(type(value)):
        return {"kind": kind} | {
            field: written(CONVERSIONS.get((kind, field), _same)(getattr(value, name)))
            for field, (name, _, _) in _fields_of(kind).items()
        }
    if isinstance(value, np.ndarray):
        data = base64.b64encode(np.ascontiguousarray(value, "<f8").data).decode()
        return {"shape": value.shape, "data": data}
    if isinstance(value, tuple | list):
        return [written(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, _PLAIN):
        kind = type(value).__name__
        raise TauflowError(f"The model file has no place for {kind}. See docs/model-file.md.")
    return value


@functools.cache
def options_of(spec: str) -> tuple[str, ...]:
    """Return the types that a field's type allows."""
    parts = (part.strip() for part in spec.split("|"))
    return tuple(o for p in parts for o in (options_of(ALIASES[p]) if p in ALIASES else [p]))


class _Option(NamedTuple):
    """One of the types that a field allows, taken apart."""

    form: str
    of: Any = None  # The type of the items, the name of a range or a kind, or a literal's value.
    axes: Sequence[str] = ()


@functools.cache
def _parsed(spec: str) -> list[_Option]:
    def parsed(option: str) -> _Option:
        if inner := re.fullmatch(r"(separate|map|list)(?:\[(\w+)\])? (?:of )?(.+)", option):
            return _Option(inner[1], inner[3], [inner[2] or "_"])
        if array := re.fullmatch(r"(\w+)\[(.*)\]", option):
            return _Option("array", array[1], array[2].split(", "))
        if option == "null" or not option[0].isalpha():
            return _Option("literal", json.loads(option))
        return _Option("range" if option in _RANGES else option, option)

    return [parsed(option) for option in options_of(spec)]


def read(value: Any, spec: str, sizes: Sizes, place: str) -> Any:
    """Raises a `ValueError` that names the ``place``. ``sizes`` gathers the named lengths."""
    held = type(value)
    for form, of, axes in _parsed(spec):
        if form == "range":
            if held in (int, float) and _RANGES[of](value):
                return float(value) if of in _FLOATS else value
        elif (form == "literal" and value == of) or (form == "text" and held is str):
            return value
        elif form == "flag" and value in (True, False, None):
            return bool(value)
        elif form == "separate":
            return read(value, of, {}, place)
        elif form == "list" and held is list:
            _agree(sizes, {axes[0]: len(value)}, place)
            return tuple([read(item, of, sizes, place) for item in value])
        elif form == "map" and held is dict:
            return {key: read(item, of, sizes, place) for key, item in value.items()}
        elif held is dict and "kind" in value:
            if value["kind"] not in FIELDS:
                raise NewerError(f"holds a {value['kind']!r:.40}, which this release does not know")
            if value["kind"] == form:
                return _record(value, sizes)
        elif form == "array" and held is dict:
            values = np.frombuffer(base64.b64decode(value["data"]), "<f8").reshape(value["shape"])
            if values.ndim == len(axes) and _holds(values, _RANGES[of]):
                for axis, length in zip(axes, values.shape, strict=True):
                    _agree(sizes, {axis: length}, place)
                return values.copy()
    raise ValueError(f"{place} is not of the type {spec}")


def _holds(values: np.ndarray, in_range: Callable[[Any], Any]) -> bool:
    """Every range is an interval, so the extremes tell. Either is NaN if any value is."""
    return not values.size or (in_range(values.min().item()) and in_range(values.max().item()))


def _record(value: dict[str, Any], outer: Sizes) -> Any:
    kind, sizes, arguments = value["kind"], Sizes(), {}
    if unknown := value.keys() - FIELDS[kind].keys() - {"kind"}:
        raise NewerError(
            f"gives a {kind} the field {min(unknown)!r:.40}, which is new to this release"
        )
    for field, (name, spec, place) in _fields_of(kind).items():
        if field not in value and "null" not in options_of(spec):
            raise ValueError(f"a {kind} lacks its {field}")
        arguments[name] = read(value.get(field), spec, sizes, place)
    built = BUILDERS[kind](**arguments)
    if kind in SIZES:
        _agree(sizes, SIZES[kind](built), kind)
    if kind in RULES and not RULES[kind](built):
        raise ValueError(f"the parts of a {kind} contradict each other")
    if sizes:
        shared = sizes.keys() & _SHARED - {"states" if kind == "dynamics" else None}
        _agree(outer, {name: sizes[name] for name in sorted(shared)}, kind)
    return built


def _agree(sizes: Sizes, found: Sizes, place: str) -> None:
    for name, size in found.items():
        expected = int(name) if name.isdecimal() else sizes.setdefault(name, size)
        if name != "_" and size != expected:
            raise ValueError(f"{place} has a size of {size}, where {expected} is needed")
