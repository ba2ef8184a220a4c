"""``tauflow smooth``: remove the noise from a file, and fill its gaps."""

from typing import Any

import click

from . import options
from .models import load_model, read_for, required_model
from .output import check_outputs, stacked, write_table


@click.command()
@required_model
@click.argument("file", type=options.DATA_FILE)
@options.output
@options.reading
@options.as_json
def smooth(
    model_file: str, file: str, output: str | None, reading: dict[str, Any], as_json: bool
) -> None:
    """Remove measurement noise and outliers from FILE, and fill in its missing values."""
    check_outputs([model_file, file], table=output)
    model = load_model(model_file)
    records = read_for(model, file, reading)
    parts = [
        record.time_column(record.time) | dict(zip(record.signal_names, values.T, strict=True))
        for record, values in zip(records, model.smooth(records), strict=True)
    ]
    write_table(stacked(records, parts), output, as_json)
