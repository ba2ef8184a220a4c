"""Where an experiment leaves its pictures, its numbers and its verdicts on the paper's claims."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from tauflow.files import write_csv
from tauflow.plotting import save_figure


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

    def picture(self, name: str, figure: Any) -> None:
        save_figure(figure, self.folder / f"{name}.png")

    def columns(self, name: str, columns: Mapping[str, Iterable[Any]]) -> None:
        write_csv(self.folder / f"{name}.csv", columns)

    def rows(self, name: str, rows: Sequence[Mapping[str, Any]]) -> None:
        """Write rows that all have the keys of the first."""
        self.columns(name, {key: [row[key] for row in rows] for key in rows[0]})

    def judge(self, claim: str, measured: str, holds: Any) -> None:
        """Record a finding, and bring ``claims.csv`` up to date."""
        self.findings.append(Finding(claim, measured, bool(holds)))
        self.rows("claims", [asdict(finding) for finding in self.findings])
