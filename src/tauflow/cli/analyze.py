"""``tauflow analyze``: say what a fitted model or equations do."""

import math
from collections.abc import Callable
from typing import Any

import click
lazy import numpy as np

import tauflow

from .. import plotting
from ..errors import TauflowError
from ..files import new_folder, write_csv
from . import options
from .equation_options import constants, equation_options
from .models import model_or_equations, optional_model
from .output import check_outputs, echo_json
lazy from ..analysis.subject import Subject

_AT_A_POINT = ("lyapunov", "equilibria", "linear", "step", "frequency")
_ALONG = ("stability", "bifurcation", "exponents")
_USUAL = ("lyapunov", "equilibria")
_USUAL_DRIVEN = (*_USUAL, "step", "frequency")
_USUAL_ALONG = ("stability", "bifurcation")


@click.command()
@optional_model
@equation_options
@options.repeated(
    "--show",
    type=click.Choice(_AT_A_POINT + _ALONG),
    help="An analysis. Repeatable. By default lyapunov and equilibria, and for a model with inputs "
    "step and frequency; or with --vary, stability and bifurcation.",
)
@click.option("-n", type=int, help="How many Lyapunov exponents.")
@click.option(
    "--vary",
    type=(str, float, float),
    metavar="NAME FIRST LAST",
    help="A parameter, an input, or a fitted model's 'delay' or 'context', and its range.",
)
@click.option("--points", type=click.IntRange(2, 10_000), help="How many values in that range.")
@options.repeated("--history", metavar="VALUE", help="A number, or NAME=VALUE for each variable.")
@options.repeated("--inputs", metavar="VALUE", help="Constant inputs, in the same form.")
@options.repeated("--at", metavar="VALUE", help="A state near the equilibrium meant.")
@click.option("--input", "source", metavar="NAME", help="The input of a response.")
@click.option("--signal", metavar="NAME", help="The variable of a response or a diagram.")
@click.option("--step-size", type=float, help="The step of the input. By default a small one.")
@options.plot
@click.option("-o", "--output", metavar="FOLDER", help="Write each result here as CSV and PNG.")
@options.as_json
def analyze(
    model_file: str | None,
    equations: Any,
    show: tuple[str, ...],
    plot: str | None,
    output: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Find the chaos, equilibria, responses and bifurcations of a fitted MODEL or --equations."""
    model, vary = model_or_equations(model_file, equations), settings["vary"]
    if vary is None and (set(show) & set(_ALONG) or settings["points"]):
        raise click.UsageError(f"--points and --show {', '.join(_ALONG)} need --vary.")
    if vary and show and not set(show) & set(_ALONG):
        raise click.UsageError(f"--vary needs --show with one of {', '.join(_ALONG)}.")
    check_outputs([model_file], plot=plot)
    folder = None if output is None else new_folder(output, "analysis")
    analyses = _analyses(model, fitted=equations is None, **settings)
    if show:
        results, refusals = _run(analyses, show, strict=True)
    else:
        usual = _USUAL_DRIVEN if Subject.of(model).input_names else _USUAL
        results, refusals = _run(analyses, _USUAL_ALONG if vary else usual, strict=False)
    for name, reason in refusals.items():
        click.echo(f"Note: no result for {name}. {reason}", err=True)
    for note in Subject.of(model, along=vary[0] if vary else None).notes:
        click.echo(f"Note: {note}", err=True)
    if as_json:
        answers = {name: result.to_dict() for name, result in results.items()}
        echo_json(answers | dict.fromkeys(refusals))
    else:
        click.echo("\n\n".join(map(repr, results.values())))
    if plot is not None:
        _draw(list(results.values()), plot)
    if folder is not None:
        for name, result in results.items():
            write_csv(folder / f"{name}.csv", result.table().to_dict("list"))
            plotting.draw(result, folder / f"{name}.png")


def _run(
    analyses: dict[str, Callable[[], Any]], names: tuple[str, ...], strict: bool
) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the results, and unless ``strict``, the reasons why some analyses gave none."""
    results, refusals = {}, {}
    for name in dict.fromkeys(names):
        try:
            results[name] = analyses[name]()
        except TauflowError as error:
            if strict:
                raise
            refusals[name] = str(error)
    if not results:
        raise TauflowError("\n".join(dict.fromkeys(refusals.values())))
    return results, refusals


def _draw(results: list[Any], path: str) -> None:
    columns = min(len(results), 2)
    rows = math.ceil(len(results) / columns)
    figure = plotting.new_figure(6.0 * columns, 4.0 * rows)
    for place, result in enumerate(results, 1):
        result.plot(figure.add_subplot(rows, columns, place))
    plotting.save_figure(figure, path)


def _analyses(
    model: Any,
    fitted: bool,
    n: int | None,
    vary: tuple[str, float, float] | None,
    points: int | None,
    source: str | None,
    signal: str | None,
    step_size: float | None,
    **texts: tuple[str, ...],
) -> dict[str, Callable[[], Any]]:
    history, inputs, at = (constants(texts[key], f"--{key}") for key in ("history", "inputs", "at"))
    name, first, last = vary or ("", 0.0, 0.0)
    values = (first, last) if points is None else np.linspace(first, last, points)
    point, run = {"at": at, "inputs": inputs}, {"history": history, "inputs": inputs}
    if fitted and history is not None and vary is None:
        raise click.UsageError(
            "A fitted model's exponents start from its data. Leave --history out."
        )
    return {
        "lyapunov": lambda: model.lyapunov(n, **({"inputs": inputs} if fitted else run)),
        "equilibria": lambda: tauflow.equilibria(model, inputs=inputs),
        "linear": lambda: tauflow.linearize(model, **point),
        "step": lambda: tauflow.step_response(model, source, signal, size=step_size, **point),
        "frequency": lambda: tauflow.frequency_response(model, source, signal, **point),
        "stability": lambda: tauflow.stability(model, name, values, **point),
        "bifurcation": lambda: tauflow.bifurcation_diagram(
            model, name, values, variable=signal, **run
        ),
        "exponents": lambda: tauflow.lyapunov_sweep(
            model, name, values, 2 if n is None else n, **run
        ),
    }
