"""``tauflow update``: let a saved model learn from more data."""

from typing import Any

import click

from . import options
from .models import load_model, read_for, required_model
from .output import check_outputs, show_model


@click.command()
@required_model
@click.argument("file", type=options.DATA_FILE)
@click.option("-o", "--output", metavar="FILE", required=True, help="Save the new model here.")
@options.outliers
@options.reading
@options.as_json
def update(
    model_file: str, file: str, output: str, outliers: bool, reading: dict[str, Any], as_json: bool
) -> None:
    """Let MODEL learn from the samples in FILE that it has not seen, sooner than a new fit."""
    check_outputs([model_file, file], output)
    model = load_model(model_file)
    model = model.update(read_for(model, file, reading), outliers=outliers)
    model.save(output)
    show_model(model, output, as_json)
