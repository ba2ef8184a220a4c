"""What the result of every analysis offers, besides its text and its picture."""

import dataclasses
from typing import Any

import numpy as np

from tauflow.display import Tabulated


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
