"""``tauflow reproduce``: rerun the experiments of a paper."""

import importlib
from dataclasses import asdict

import click

from . import options
from .output import echo_json
lazy from ..experiments.results import Results
lazy from ..files import new_folder
lazy from ..progress import reporter

# Each names a module of tauflow.experiments with ``reproduce(results, report, quick)``.
_PAPERS = ("back", "tokuda")


@click.command()
@click.argument("paper", type=click.Choice(_PAPERS))
@click.option("-o", "--output", metavar="FOLDER", help="A new or empty folder for the results.")
@click.option("--quick", is_flag=True, help="A reduced trial run, too small to judge the paper by.")
@options.progress
@options.as_json
def reproduce(paper: str, output: str | None, quick: bool, progress: bool, as_json: bool) -> None:
    """Rerun a paper's experiments, and put its claims beside what was measured.

    The figures go, as PNG and CSV files, to a new folder in the current one.
    """
    experiments = importlib.import_module(f"tauflow.experiments.{paper}")
    results = Results(new_folder(output, f"tauflow-{paper}"))
    if quick and not as_json:
        click.echo("This run is too small to judge the claims: leave out --quick for that.")
    experiments.reproduce(results, reporter(progress), quick)
    if as_json:
        findings = [asdict(finding) for finding in results.findings]
        echo_json({"folder": str(results.folder), "quick": quick, "findings": findings})
        return
    for finding in results.findings:
        click.echo(finding)
    click.echo(f"The pictures and numbers are in {results.folder}")
