"""``tauflow report``: one HTML page on a model and its data."""

import shlex
import sys
from typing import Any

import click

import tauflow

from . import options
from .models import load_model, read_for
from .output import check_outputs, show_notes


@click.command()
@click.argument("files", metavar="[MODEL] FILE", type=options.DATA_FILE, nargs=-1, required=True)
@options.defaulted("-o", "--output", metavar="PAGE", default="report.html")
@options.reading
@options.progress
def report(files: tuple[str, ...], output: str, reading: dict[str, Any], progress: bool) -> None:
    """Write the findings and their evidence as one HTML page.

    Without a MODEL, one is first fitted to FILE. To choose how, use tauflow fit --report.
    """
    if len(files) > 2 or files[:-1] == ("-",):
        raise click.UsageError("Give one data FILE, or a saved MODEL and then one data FILE.")
    check_outputs(files, output)
    if len(files) == 2:
        model = load_model(files[0])
        records = read_for(model, files[1], reading)
    else:
        records = show_notes(tauflow.read(files[0], **reading))
        model = tauflow.fit(records, progress=progress)
    write_report(model, records, output, progress)


def write_report(model: Any, records: list[Any], path: str, progress: bool) -> None:
    command = shlex.join(["tauflow", *sys.argv[1:]])
    tauflow.report(model, records, path, command=command, progress=progress)
    click.echo(f"Report written to {path}", err=True)
