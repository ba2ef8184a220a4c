"""What a page is made of: sections of words, pictures and tables."""

import base64
import io
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tauflow import plotting

MOST_PANELS = 4
"""Of signals or couplings in one section."""

MEASURED, LEARNED = "#33383d", "#1f77b4"
_PANEL, _WIDE = (4.2, 3.1), (8.8, 2.3)  # Inches.


class Picture(NamedTuple):
    """PNG images as data addresses. ``wide`` replaces ``image`` where the screen has room."""

    caption: str
    image: str
    wide: str | None = None


class Section(NamedTuple):
    """``finding`` opens the page, under the word ``topic``. ``table`` is a pandas table."""

    text: Sequence[str]
    pictures: Sequence[Picture] = ()
    table: Any = None
    topic: str = ""
    finding: str = ""


def picture(caption: str, draw: Callable[..., None], *what: Any, wide: bool = False) -> Picture:
    """Render ``draw(ax, *what)``. A wide picture is drawn for a phone too, to stay legible."""

    def rendered(size: tuple[float, float]) -> str:
        figure, file = plotting.new_figure(*size), io.BytesIO()
        ax = figure.subplots()
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(labelsize=9)
        draw(ax, *what)
        figure.savefig(file, format="png", dpi=170, metadata={"Software": None})
        return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()

    return Picture(caption, rendered(_PANEL), rendered(_WIDE) if wide else None)


def is_wide(ax: Any) -> bool:
    """Say whether these axes are those of a picture's wide version."""
    return ax.figure.get_figwidth() == _WIDE[0]


def with_unit(words: str, unit: str) -> str:
    return f"{words} ({unit})" if unit else words


def left_out(count: int, what: str, most: int = MOST_PANELS) -> list[str]:
    return [f"The first {most} of the {count} {what} are drawn."] * (count > most)
