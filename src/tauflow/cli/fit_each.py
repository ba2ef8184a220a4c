"""``tauflow fit --each``: one model for each recording of a file."""

import re
from typing import Any

import click

import tauflow

from ..errors import FitError, TauflowError
from ..files import new_folder
from .output import echo_json


def fit_each(
    records: list[Any], output: str | None, as_json: bool, options: dict[str, Any]
) -> None:
    """Save every model that can be fitted, and only then fail for those that cannot."""
    folder, rows, failures = new_folder(output, "models"), [], []
    results = tauflow.fit_many(records, keep_going=True, **options)
    for number, (record, result) in enumerate(zip(records, results, strict=True), 1):
        if isinstance(result, TauflowError):
            failures.append(str(result))
            continue
        # The number keeps apart names that differ only in what a file name cannot hold.
        words = [f"{number:0{len(str(len(records)))}}", *re.findall(r"\w+", record.name[:50])]
        result.save(path := folder / f"{'-'.join(words)}.tauflow")
        rows.append({"recording": record.name, "file": str(path), **result.to_dict()})
        if not as_json:
            click.echo(f"{path}\n{result}\n")
    if as_json:
        echo_json(rows)
    click.echo(f"Saved {len(rows)} of {len(records)} models in {folder}", err=True)
    if failures:
        raise FitError("\n".join(failures))
