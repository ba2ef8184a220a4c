"""What every picture shares. Matplotlib is imported only when something is drawn."""

from pathlib import Path
from typing import Any

from tauflow.errors import TauflowError
from tauflow.files import PathLike, replace_atomically

_FORMATS = ("png", "pdf", "svg")


def axes(ax: Any = None) -> Any:
    """Return ``ax``, or the axes of a new pyplot figure."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1]


def literal(text: str) -> str:
    """Keep a user's text from being read as mathematics, or hidden from a legend."""
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def new_figure(width: float = 8.0, height: float = 4.5) -> Any:
    """Return a figure for a file, which needs no display."""
    from matplotlib.figure import Figure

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
