"""What every picture shares. Matplotlib is imported only when something is drawn."""

from pathlib import Path
from typing import Any

lazy import matplotlib.pyplot as plt
lazy from matplotlib import dates, ticker
lazy from matplotlib.figure import Figure

from tauflow.errors import TauflowError
from tauflow.files import PathLike, replace_atomically

_FORMATS = ("png", "pdf", "svg")


def axes(ax: Any = None) -> Any:
    """Return ``ax``, or the axes of a new pyplot figure."""
    if ax is not None:
        return ax
    return plt.subplots(layout="constrained")[1]


def literal(text: str) -> str:
    """Keep a user's text from being read as mathematics, or hidden from a legend."""
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def label_axes(ax: Any, x: str, y: str) -> None:
    """Label both axes with words that may hold a user's names."""
    ax.set(xlabel=literal(x), ylabel=literal(y))


def time_axis(ax: Any, label: str, dated: bool) -> None:
    """Label the horizontal axis, and keep its dates from running into each other."""
    ax.set_xlabel(literal(label))
    if dated:
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)
        ax.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))


def error_axes(ax: Any) -> None:
    """Count whole steps across, and write a short logarithmic scale in plain numbers."""
    ax.locator_params(axis="x", integer=True)
    low, high = ax.get_ylim()
    if 2 * low < high < 100 * low:
        ticks = (1, 2, 5) if high > 5 * low else range(1, 10)
        ax.yaxis.set_major_locator(ticker.LogLocator(subs=ticks))
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_formatter(ticker.NullFormatter())


def legend_above(ax: Any, **options: Any) -> None:
    """Put the legend where it hides nothing."""
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), frameon=False, **options)


def new_figure(width: float = 8.0, height: float = 4.5) -> Any:
    """Return a figure for a file, which needs no display."""
    return Figure((width, height), dpi=120, layout="constrained")


def check_picture_path(path: PathLike) -> None:
    if Path(path).suffix[1:].lower() not in _FORMATS:
        raise TauflowError(f"Cannot draw {path}: the name must end in .png, .pdf or .svg.")


def save_figure(figure: Any, path: PathLike) -> None:
    with replace_atomically(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:].lower())


def draw(result: Any, path: PathLike) -> None:
    """Save the picture of anything that has ``plot(ax)``."""
    figure = new_figure()
    result.plot(figure.subplots())
    save_figure(figure, path)
