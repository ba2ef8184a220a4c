"""``tauflow export``: write a saved model as a Python file."""

import click

import tauflow

from .models import load_model, required_model
from .output import check_outputs


@click.command()
@required_model
@click.option("-o", "--output", metavar="FILE", required=True, help="The Python file to write.")
def export(model_file: str, output: str) -> None:
    """Write MODEL as one Python file that steps it with NumPy alone."""
    check_outputs([model_file], output)
    tauflow.export(load_model(model_file), output)
    click.echo(f"Wrote {output}", err=True)
