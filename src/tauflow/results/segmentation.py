"""What ``segment`` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tauflow import plotting
from tauflow.arrays import Floats, Ints
from tauflow.data.record import Record
from tauflow.display import Tabulated, data_frame

_BAND = 1.645  # Standard errors to either side, for 90 %.


@dataclass(frozen=True, eq=False, repr=False)
class Segmentation(Tabulated):
    """The regime of each sample of one recording. A drifting system has one regime, and a context.

    Attributes
    ----------
    labels : ndarray of int, shape (n,)
        The most probable sequence of regimes, as positions in ``names``.
    probabilities : ndarray, shape (n, regimes)
    change_probabilities : ndarray, shape (n,)
        The probability that a sample is the first of a new regime.
    changes, change_times : ndarray
        The rows on which ``labels`` takes a new value, and their times.
    context, context_errors : ndarray of shape (n,), or None
        The drifting context and its standard error.
    """

    record: Record
    names: tuple[str, ...]
    labels: Ints
    probabilities: Floats
    change_probabilities: Floats
    context: Floats | None = None
    context_errors: Floats | None = None

    @property
    def time(self) -> np.ndarray:
        """Numbers, or ``datetime64`` for dates."""
        return self.record.moments

    @property
    def changes(self) -> Ints:
        return np.flatnonzero(np.diff(self.labels)) + 1

    @property
    def change_times(self) -> np.ndarray:
        return self.time[self.changes]

    def columns(self) -> dict[str, np.ndarray]:
        """Return the time, then the regime and the probabilities, or else the context."""
        columns = {"regime": np.array(self.names)[self.labels]}
        columns |= {f"p_{n}": p for n, p in zip(self.names, self.probabilities.T, strict=True)}
        columns["change_probability"] = self.change_probabilities
        if self.context is not None and self.context_errors is not None:
            columns = {"context": self.context, "context_error": self.context_errors}
        ((heading, time),) = self.record.time_column(self.record.time).items()
        return {"time" if heading in columns else heading: time} | columns

    def stretches(self) -> Any:
        """Return a pandas table with one row for each stay in a regime."""
        firsts, lasts = np.append(0, self.changes), np.append(self.changes, len(self.labels)) - 1
        regimes, samples = np.array(self.names)[self.labels[firsts]], lasts - firsts + 1
        start, end = self.time[firsts], self.time[lasts]
        return data_frame({"regime": regimes, "start": start, "end": end, "samples": samples})

    def __repr__(self) -> str:
        if self.context is not None:
            title, table = f"Context of {len(self.labels)} samples", self.table()
        else:
            count, table = len(self.changes), self.stretches()
            title = f"{count} change{'s' * (count != 1)} of regime in {len(self.labels)} samples"
        return f"{title}\n{table.to_string(max_rows=12, index=False)}"

    def plot(self, ax: Any = None) -> Any:
        """Draw the signals, shaded by regime or under the context."""
        ax, record, time = plotting.axes(ax), self.record, self.time
        signals, several = record.signals, len(record.signal_names) > 1
        if several:
            signals = np.ma.masked_invalid(signals)
            signals = (signals - signals.mean(axis=0)) / signals.std(axis=0)
        for k, name in enumerate(record.signal_names):
            grey = str(0.15 + 0.55 * k / len(record.signal_names))
            ax.plot(time, signals[:, k], color=grey, linewidth=0.8, label=plotting.literal(name))
        record.label_time_axis(ax)
        ax.set_ylabel("standard deviations" * several)
        ax.margins(x=0)
        if self.context is not None and self.context_errors is not None:
            right, band = ax.twinx(), _BAND * self.context_errors
            right.plot(time, self.context, color="C3", linewidth=2)
            right.fill_between(time, self.context - band, self.context + band, fc="C3", alpha=0.3)
            right.set_ylabel("context, with a 90 % band", color="C3")
        else:
            style = {"step": "post", "alpha": 0.3, "lw": 0, "transform": ax.get_xaxis_transform()}
            edges = np.pad(self.probabilities.cumsum(axis=1), ((0, 0), (1, 0))).T
            for k, name in enumerate(self.names):
                label = plotting.literal(f"regime {name}")
                ax.fill_between(time, edges[k], edges[k + 1], fc=f"C{k}", label=label, **style)
        plotting.legend_above(ax, ncols=5)
        return ax
