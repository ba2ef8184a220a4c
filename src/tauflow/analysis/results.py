"""What the result of every analysis offers, and the pieces of its text and table."""

import dataclasses
from typing import Any

import numpy as np

from tauflow.arrays import Floats
from tauflow.display import Tabulated, unused_heading


class Result(Tabulated):
    """The base of dataclasses that can be printed, drawn, tabulated and written as JSON."""

    def to_dict(self) -> dict[str, Any]:
        """Return every attribute, for programs. A complex number becomes a pair."""
        return _plain(self)


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {item.name: _plain(getattr(value, item.name)) for item in dataclasses.fields(value)}
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return np.stack([value.real, value.imag], axis=-1) if np.iscomplexobj(value) else value


def beside(users: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """Join columns, without letting a heading of ours replace one of the user's."""
    return users | {unused_heading(key, users): values for key, values in own.items()}


def named(names: tuple[str, ...], values: Floats) -> str:
    """Write values as ``x = 1, y = 2``."""
    return ", ".join(f"{name} = {value:.6g}" for name, value in zip(names, values, strict=True))
