"""The model file: JSON that holds only numbers and text. `docs/model-file.md` describes it."""

import base64
import dataclasses
import hashlib
import importlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from tauflow.errors import ModelFileError, TauflowError
from tauflow.files import PathLike, replace_atomically

FORMAT_VERSION = 1
MAX_BYTES = 500_000_000
_OPENING = b'{"format": "tauflow"'

# Everything that a file may hold, with its module. Loading builds nothing else.
_KINDS = {
    "Model": "fitting.model",
    "GroupedModel": "fitting.grouped",
    "RegimeModel": "fitting.changing.regime_model",
    "DriftModel": "fitting.changing.drift_model",
    "Switching": "regimes.switching",
    "Driver": "regimes.switching",
    "Chain": "regimes.chain",
    "Expert": "regimes.experts",
    "Terms": "regimes.terms",
    "Embedding": "regimes.terms",
    "Drift": "regimes.drift",
    "Ensemble": "fitting.ensemble",
    "Member": "fitting.member",
    "Estimates": "fitting.supplied.estimates",
    "WashedMember": "fitting.washed_member",
    "Extent": "fitting.futures",
    "Validation": "fitting.validation",
    "Delays": "discovery.delays",
    "Evidence": "discovery.delays",
    "Coupling": "discovery.search",
    "Layout": "data.layout",
    "Conventions": "data.conventions",
    "Noise": "training.likelihood",
    "Scaling": "training.scaling",
    "Season": "training.season",
    "Scheme": "engine.program",
    "Step": "engine.distributed",
    "Exponential": "engine.distributed",
    "Gamma": "engine.distributed",
    "LagNetwork": "models.lag_network",
    "Link": "models.lag_network",
    "DelayNetwork": "models.delay_network",
    "KleinfeldNetwork": "models.kleinfeld",
    "ORNN": "models.ornn",
    "TDNN": "models.tdnn",
    "ContextMap": "models.multiple.maps",
    "OperationalMap": "models.multiple.maps",
    "MLP": "models.multiple.networks",
    "RecurrentNetwork": "models.multiple.networks",
    "PoleZero": "models.multiple.pole_zero",
    "AmplitudeSelector": "models.multiple.selectors",
    "FrequencySelector": "models.multiple.selectors",
    "LearnedSelector": "models.multiple.selectors",
    "PowerSelector": "models.multiple.selectors",
    "SequenceSelector": "models.multiple.selectors",
    "VaryingFilter": "models.multiple.varying_filter",
    "Equations": "equations.equations",
    "Example": "systems",
}


def save(model: Any, path: PathLike) -> None:
    """Write a fitted model, a network or equations. A file is replaced whole or not at all."""
    if type(model).__name__ not in _KINDS:
        raise TauflowError(f"A {type(model).__name__} is not a model. Call save(model, path).")
    content = _encode(model)
    document = {
        "format": "tauflow",
        "version": FORMAT_VERSION,
        "sha256": _digest(content),
        "model": content,
    }
    with replace_atomically(path) as file:
        file.write(json.dumps(document).encode())


def load(path: PathLike) -> Any:
    """Read what `save` wrote. Nothing in the file is run as code."""
    with Path(path).open("rb") as file:
        if file.read(len(_OPENING)) != _OPENING:
            raise ModelFileError(
                f"{path} is not a tauflow model. Make one with tauflow fit -o FILE."
            )
        if Path(path).stat().st_size > MAX_BYTES:
            raise ModelFileError(
                f"{path} is over the limit of {MAX_BYTES // 10**6} MB for a model."
            )
        text = _OPENING + file.read()
    try:
        document = json.loads(text)
        if (version := document["version"]) > FORMAT_VERSION:
            raise _TooNew(
                f"has format version {version}, and this release reads up to {FORMAT_VERSION}"
            )
        if _digest(document["model"]) != document["sha256"]:
            raise ValueError("its checksum is wrong")
        return _decode(document["model"])
    except _TooNew as error:
        raise ModelFileError(f"{path} {error}. Upgrade tauflow.") from None
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise ModelFileError(
            f"{path} is cut short or damaged ({error}). Restore a copy, or fit the model again."
        ) from None


class _TooNew(Exception):
    """The file is whole, but a later release wrote it."""


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def _encode(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        data = base64.b64encode(value.astype("<f8").tobytes()).decode()
        return {"kind": "array", "shape": value.shape, "data": data}
    if dataclasses.is_dataclass(value):
        if type(value).__name__ not in _KINDS:
            raise TauflowError(f"A model that holds a {type(value).__name__} cannot be saved.")
        fields = {
            f.name: _encode(getattr(value, f.name)) for f in dataclasses.fields(value) if f.init
        }
        return {"kind": type(value).__name__, "fields": fields}
    if isinstance(value, dict):
        return {"kind": "dict", "fields": {key: _encode(item) for key, item in value.items()}}
    if isinstance(value, tuple | list):
        return [_encode(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_decode, value))
    if not isinstance(value, dict):
        return value
    if (kind := value["kind"]) == "array":
        return np.frombuffer(base64.b64decode(value["data"]), "<f8").reshape(value["shape"]).copy()
    fields = {name: _decode(item) for name, item in value["fields"].items()}
    if kind == "dict":
        return fields
    if kind not in _KINDS:
        raise _TooNew(f"holds a {kind!r}, which this release does not know")
    build = getattr(importlib.import_module(f"tauflow.{_KINDS[kind]}"), kind)
    if unknown := set(fields) - {field.name for field in dataclasses.fields(build)}:
        raise _TooNew(
            f"gives a {kind} the field {min(unknown)!r}, which this release does not know"
        )
    return build(**fields)
