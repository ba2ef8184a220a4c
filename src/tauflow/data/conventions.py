"""How a table was read, so that later tables of the same kind are read alike."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Conventions:
    """The options of `tauflow.read` as the user gave them, or as the table settled them.

    For a later table they are only defaults: they yield to options, and to what it plainly shows.

    Attributes
    ----------
    time, group : tuple of str
        The columns' names, or ``("none",)`` where the user switched the guess off.
    missing : tuple of str
        The codes for a missing value.
    decimal : str or None
    day_first : bool or None
        These two are None where the table did not show them.
    count_step : float or None
        The ``dt`` that scaled a time column which counts in ones.
    sheet : str or None
        The spreadsheet's sheet, where one was chosen.
    """

    time: tuple[str, ...] = ()
    group: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    decimal: str | None = None
    day_first: bool | None = None
    count_step: float | None = None
    sheet: str | None = None


NO_CONVENTIONS = Conventions()
