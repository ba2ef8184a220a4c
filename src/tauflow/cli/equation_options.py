"""The options that give a command equations, their parameters and their history."""

import functools
import os
from collections.abc import Callable
from typing import Any

import click

lazy from ..equations.equations import Equations
lazy from ..systems import EXAMPLES


def assignments(
    items: tuple[str, ...], option: str, read: Callable[[str], Any] = float, form: str = "NUMBER"
) -> dict[str, Any]:
    """Read repeated ``NAME=VALUE`` options. ``form`` describes the values that ``read`` takes."""
    values = {}
    for item in items:
        name, _, value = item.partition("=")
        try:
            values[name.strip()] = read(value)
        except ValueError:
            raise click.BadParameter(f"{item!r} is not NAME={form}.", param_hint=option) from None
    return values


def interval(text: str) -> tuple[float | None, float | None]:
    """Read ``LOW:HIGH``. An end that is left out is None."""
    low, high = (float(end) if end.strip() else None for end in text.split(":"))
    return low, high


def constants(items: tuple[str, ...], option: str, others: str = "") -> Any:
    """Read one number for all, or ``NAME=VALUE`` for each. Returns None if there is neither."""
    if len(items) == 1 and "=" not in items[0]:
        try:
            return float(items[0])
        except ValueError:
            message = f"{items[0]!r} is not a number or NAME=VALUE{others}."
            raise click.BadParameter(message, param_hint=option) from None
    return assignments(items, option) or None


def equation_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add ``--equations`` and ``--set``. The command gets ``equations``, which may be None."""

    @click.option(
        "--equations",
        metavar="SOURCE",
        help="A file of equations, the text itself, or an example: mackey_glass, rossler, ikeda, "
        "nicholson or lorenz.",
    )
    @click.option("--set", "values", multiple=True, metavar="NAME=VALUE", help="A parameter.")
    @functools.wraps(command)
    def build(equations: str | None, values: tuple[str, ...], **arguments: Any) -> None:
        if equations is None and values:
            raise click.UsageError("--set needs --equations.")
        built = None if equations is None else _load(equations, assignments(values, "--set"))
        command(equations=built, **arguments)

    return build


def _load(source: str, values: dict[str, float]) -> Equations:
    if not os.path.exists(source):
        if source in EXAMPLES:
            return EXAMPLES[source]().with_parameters(values)
        if "=" in source:
            return Equations(source, values)
    return Equations.from_file(source, values)
