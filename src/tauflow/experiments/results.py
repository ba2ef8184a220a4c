"""Where an experiment leaves its pictures, its numbers and its verdicts on the paper's claims."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from tauflow.files import write_csv
from tauflow.plotting import save_figure

Table = Mapping[str, Iterable[Any]] | Sequence[Mapping[str, Any]]
"""Columns by heading, or rows that all have the keys of the first."""


@dataclass(frozen=True)
class Finding:
    """A claim beside what was measured. ``holds`` is computed from the measurement."""

    claim: str
    measured: str
    holds: bool

    def __str__(self) -> str:
        return f"{'Holds' if self.holds else 'FAILS'}  {self.claim}\n       {self.measured}"


@dataclass
class Results:
    """Writes PNG and CSV files to an existing folder, and collects findings."""

    folder: Path
    findings: list[Finding] = field(default_factory=list)

    def picture(self, name: str, figure: Any, numbers: Table) -> None:
        """Save a figure, and beside it the numbers that it shows."""
        self.table(name, numbers)
        save_figure(figure, self.folder / f"{name}.png")

    def table(self, name: str, numbers: Table) -> None:
        if not isinstance(numbers, Mapping):
            numbers = {key: [row[key] for row in numbers] for key in numbers[0]}
        write_csv(self.folder / f"{name}.csv", numbers)

    def judge(self, claim: str, measured: str, holds: Any) -> None:
        """Record a finding, and bring ``claims.csv`` up to date."""
        self.findings.append(Finding(claim, measured, bool(holds)))
        self.table("claims", [asdict(finding) for finding in self.findings])
