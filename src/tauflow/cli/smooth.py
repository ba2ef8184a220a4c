"""``tauflow smooth``: remove the noise from a file, and fill its gaps."""

from typing import Any

import click

from .models import MODEL_FILE, load_model, read_for
from .options import DATA_FILE, echo_json, json_option, output_option, reading_options


@click.command()
@click.argument("model_file", metavar="MODEL", type=MODEL_FILE)
@click.argument("file", type=DATA_FILE)
@output_option
@reading_options
@json_option
def smooth(
    model_file: str, file: str, output: str | None, reading: dict[str, Any], as_json: bool
) -> None:
    """Remove measurement noise and outliers from FILE, and fill in its missing values."""
    from ..files import check_writable, write_csv

    if output is not None:
        check_writable(output, [model_file, file])
    model = load_model(model_file)
    records = read_for(model, file, reading)
    columns: dict[str, list[Any]] = {}
    for record, values in zip(records, model.smooth(records), strict=True):
        part = {"recording": [record.name] * len(record)} if len(records) > 1 else {}
        part |= {name: time.tolist() for name, time in record.time_column(record.time).items()}
        part |= dict(zip(record.signal_names, values.T.tolist(), strict=True))
        for name, column in part.items():
            columns.setdefault(name, []).extend(column)
    if as_json:
        echo_json(columns)
    if output is not None or not as_json:
        write_csv(output, columns)
