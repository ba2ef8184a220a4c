"""What users give a run: a network, and its history or inputs in any of their forms."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tauflow.arrays import Floats
from tauflow.data.checks import as_columns, check_increasing
from tauflow.data.record import Record
from tauflow.engine.system import Network, System
from tauflow.errors import DataError, TauflowError


class Sampled(NamedTuple):
    """A history or inputs that were given as ``(times, values)``."""

    times: Floats  # (n,)
    values: Floats  # (n, channels)


Given = Floats | Sampled | Callable[[float], Floats]


def system_of(network: Any) -> System:
    """Return the system of what a user passed as a network."""
    if isinstance(system := getattr(network, "system", None), System):
        return system
    advice = "Pass Equations, or a network such as DelayNetwork."
    if hasattr(network, "forecast"):
        advice = "A fitted model has its own forecast and simulate."
    raise TauflowError(f"A {type(network).__name__} is not a network. {advice}")


def uses_time(network: Network | None) -> bool:
    """Say whether the last input of the network's system is the time, which users do not give."""
    return getattr(network, "uses_time", False)


def with_time_input(record: Record, network: Network | None) -> Record:
    """Add the time as the last input, for equations that read it."""
    if not uses_time(network):
        return record
    if record.calendar:
        raise DataError("The equations use t, but dates have no zero. Give the times as numbers.")
    inputs = np.column_stack([record.inputs, record.time])
    return replace(record, inputs=inputs, input_names=(*record.input_names, "t"))


def input_count(network: Network) -> int:
    return network.system.inputs - uses_time(network)


def as_row(value: Any, channels: int, what: str, advice: str = "") -> Floats:
    """Return one value for each channel; a single number stands for all."""
    try:
        row = np.array(value, dtype=np.float64).ravel()
    except TypeError, ValueError:
        raise DataError(f"{what} must be numbers, not {value!r:.80}.") from None
    if len(row) not in (1, channels) or not np.isfinite(row).all():
        raise DataError(
            f"{what} must be one finite number or {channels}, one for each channel, not "
            f"{np.array2string(row, threshold=8)}.{advice}"
        )
    return row if len(row) == channels else np.repeat(row, channels)


def as_rows(values: Any, channels: int, what: str, rows: int | None = None) -> Floats:
    columns = as_columns(values, what, rows)
    if columns.shape[1] != channels:
        raise DataError(f"{what} has {columns.shape[1]} columns, but needs {channels}.")
    if np.isnan(columns).any():
        raise DataError(f"{what} is missing at row {np.isnan(columns).any(axis=1).argmax()}.")
    return columns


def is_pair(value: Any) -> bool:
    """Say whether this is ``(times, values)``."""
    return isinstance(value, tuple) and len(value) == 2 and np.ndim(value[0]) == 1


def checked_function(function: Any, channels: int, what: str) -> Callable[[float], Floats]:
    return lambda time: as_row(function(time), channels, f"{what} at t = {time}")


def as_given(value: Any, channels: int, what: str) -> Given:
    """Check a constant, a pair ``(times, values)`` or a function of time."""
    if callable(value):
        return checked_function(value, channels, what)
    if not is_pair(value):
        return as_row(value, channels, what, " Pass samples as (times, values).")
    times = as_rows(value[0], 1, f"The time of {what}")[:, 0]
    check_increasing(times)
    return Sampled(times, as_rows(value[1], channels, what, len(times)))


def in_order(value: Any, names: tuple[str, ...], defaults: Mapping[str, float], what: str) -> Any:
    """Turn constants or functions by name, or None, into one for all. Other forms pass through."""
    if not names or not isinstance(value, Mapping | None):
        return value
    named = {**defaults, **(value or {})}
    if set(named) != set(names):
        advice = f"Pass {what}="
        if what in ("history", "inputs", "at"):
            advice += f", or on the command line, --{what} {names[0]}=VALUE"
        if what == "history":
            advice += f". Equations can also state it, as {names[0]}(0) = 1"
        raise DataError(
            f"{what} needs a value for each of {list(names)}, but has {list(named) or 'none'}. "
            f"{advice}."
        )
    items = [named[name] for name in names]
    if any(map(callable, items)):
        return lambda time: [item(time) if callable(item) else item for item in items]
    return items if all(np.ndim(item) == 0 for item in items) else np.column_stack(items)


def check_inputs(network: Network, inputs: Any) -> None:
    if (count := input_count(network)) and inputs is None:
        raise DataError(f"The model has {count} inputs. Pass their values as inputs.")
    if not count and inputs is not None:
        raise DataError("The model has no inputs. Leave them out.")
