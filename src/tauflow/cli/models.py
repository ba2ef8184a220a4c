"""What the commands that take a saved model share."""

from typing import Any

import click

from ..errors import DataError, ModelFileError
from .output import show_notes
lazy from ..data.histories import read_history
lazy from ..results.loading import load

MODEL_FILE = click.Path(exists=True, dir_okay=False)
required_model = click.argument("model_file", metavar="MODEL", type=MODEL_FILE)
optional_model = click.argument("model_file", metavar="[MODEL]", type=MODEL_FILE, required=False)


def load_model(path: str) -> Any:
    """Load a fitted model, which a bare network is not."""
    model = load(path)
    if not hasattr(model, "forecast"):
        raise ModelFileError(
            f"{path} holds a bare {type(model).__name__}, not a fitted model. Train it with "
            "tauflow.fit(data, model=...), and save the result."
        )
    return model


def model_or_equations(path: str | None, equations: Any) -> Any:
    """Return the one of the two that the command was given."""
    if (path is None) == (equations is None):
        raise click.UsageError("Give either a MODEL file or --equations.")
    return equations if path is None else load_model(path)


def read_as_written(model: Any, path: str, reading: dict[str, Any]) -> list[Any]:
    """Read a file by the column names and the conventions that a model remembers."""
    layout = model.layout
    names = layout.signal_names, layout.input_names
    return show_notes(read_history(path, *names, layout.usual, **reading))


def read_for(model: Any, path: str, reading: dict[str, Any]) -> list[Any]:
    """Read a file for a model, and put its times in the model's steps."""
    return model.layout.records(read_as_written(model, path, reading))


def one_recording(records: list[Any], name: str | None, file: str) -> Any:
    chosen = [record for record in records if name in (None, record.name)]
    if len(chosen) != 1:
        names = ", ".join(record.name or "one without a name" for record in records[:20])
        raise DataError(f"{file} holds these recordings: {names}. Choose one with --recording.")
    return chosen[0]
