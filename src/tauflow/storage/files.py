"""The model file: JSON that holds only numbers and text. `docs/model-file.md` describes it."""

import hashlib
import json
from pathlib import Path
from typing import Any

from tauflow.errors import ModelFileError, TauflowError
from tauflow.files import PathLike, replace_atomically
from tauflow.storage import version_1
from tauflow.storage.records import NewerError, options_of, read, written
from tauflow.storage.schema import KINDS

FORMAT_VERSION = 2
MAX_MEGABYTES = 500
_OPENING = b'{"format": "tauflow"'
_CONTENT = "model | network | selector | kernel"
# Beside the checks' own errors, those of building anything from values that no release writes.
_DAMAGE = ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError


def save(model: Any, path: PathLike) -> None:
    """Write a fitted model, a network or equations. A file is replaced whole or not at all."""
    if KINDS.get(type(model)) not in options_of(_CONTENT):
        raise TauflowError(f"A {type(model).__name__} is not a model. Call save(model, path).")
    text = json.dumps(written(model)).encode()
    header = f', "version": {FORMAT_VERSION}, "sha256": "{_digest(text)}", "model": '
    with replace_atomically(path) as file:
        file.writelines([_OPENING, header.encode(), text, b"}"])


def load(path: PathLike) -> Any:
    """Read what `save` wrote. Nothing in the file is run as code."""
    with Path(path).open("rb") as file:
        if file.read(len(_OPENING)) != _OPENING:
            raise ModelFileError(
                f"{path} is not a tauflow model. Make one with tauflow fit -o FILE."
            )
        if Path(path).stat().st_size > MAX_MEGABYTES * 10**6:
            raise ModelFileError(f"{path} is over the limit of {MAX_MEGABYTES} MB for a model.")
        text = _OPENING + file.read()
    try:
        document = json.loads(text)
        if (version := document["version"]) > FORMAT_VERSION:
            raise NewerError(
                f"has format version {version}, and this release reads up to {FORMAT_VERSION}"
            )
        digest = _digest(text.partition(b'"model": ')[2].rstrip()[:-1])
        if version not in (1, FORMAT_VERSION) or digest != document["sha256"]:
            raise ValueError("its version or its checksum is wrong")
        content = version_1.upgraded(document["model"]) if version == 1 else document["model"]
        return read(content, _CONTENT, {}, "its content")
    except NewerError as error:
        raise ModelFileError(f"{path} {error}. Upgrade tauflow.") from None
    except _DAMAGE as error:
        raise ModelFileError(
            f"{path} is cut short or damaged ({error}). Restore a copy, or fit the model again."
        ) from None


def _digest(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()
