"""A forecast, as the user gets it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tauflow import plotting
from tauflow.arrays import Floats
from tauflow.data.record import Record
from tauflow.display import Tabulated, unused_heading
from tauflow.errors import DivergenceError
from tauflow.forecasters.forecaster import Forecaster
from tauflow.training.samples import Samples


def checked_band(forecaster: Forecaster, history: Samples, inputs: Floats, level: float) -> Floats:
    """Return `Forecaster.forecast`, if it is sound from every origin."""
    return checked(forecaster.forecast(history, inputs, level))


def checked(values: Floats) -> Floats:
    """Take a band or paths, with the steps and the channels last."""
    if not np.isfinite(values).all():
        raise DivergenceError(
            f"The forecast ran away within {values.shape[-2]} steps. Ask for fewer steps, and "
            "check that the history and the inputs resemble the training data."
        )
    return values


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(Tabulated):
    """The expected future, with a band for what will be measured.

    Attributes
    ----------
    time : ndarray, shape (steps,)
        Continues the history's time axis: numbers, or ``datetime64`` for dates.
    mean, lower, upper : ndarray, shape (steps,) or (steps, channels)
    level : float
        The probability that a measurement falls within the band.
    history : Record
    """

    mean: Floats
    lower: Floats
    upper: Floats
    level: float
    history: Record

    @property
    def time(self) -> np.ndarray:
        return self.history.future(len(self.mean))

    def columns(self) -> dict[str, np.ndarray]:
        """Return the time, then each signal's mean, lower edge and upper edge."""
        steps = len(self.mean)
        columns = self.history.time_column(self.history.future_time(steps))
        names = self.history.signal_names
        for channel, name in enumerate(names):
            columns[name] = self.mean.reshape(steps, -1)[:, channel]
            for side, edge in (("lower", self.lower), ("upper", self.upper)):
                heading = unused_heading(f"{name}_{side}", [*names, *columns])
                columns[heading] = edge.reshape(steps, -1)[:, channel]
        return columns

    def __repr__(self) -> str:
        title = f"Forecast of {len(self.mean)} steps, with a {100 * self.level:g} % band"
        return f"{title}\n{self.table().to_string(max_rows=12, index=False)}"

    def plot(self, ax: Any = None) -> Any:
        """Draw the end of the history, then the forecast and its band."""
        ax, steps = plotting.axes(ax), len(self.mean)
        recent = self.history[-max(2 * steps, 50) :]
        past, time = recent.moments, self.time
        mean, lower, upper = (v.reshape(steps, -1).T for v in (self.mean, self.lower, self.upper))
        for channel, name in enumerate(recent.signal_names):
            colour, label = f"C{channel}", plotting.literal(name)
            ax.plot(past, recent.signals[:, channel], color=colour, alpha=0.55, linewidth=1)
            ax.plot(time, mean[channel], color=colour, linewidth=2, label=label)
            ax.fill_between(time, lower[channel], upper[channel], color=colour, alpha=0.2, lw=0)
        ax.axvline(past[-1], color="0.5", linestyle=":")
        recent.label_time_axis(ax)
        ax.legend(title=f"forecast, {100 * self.level:g} % band")
        return ax
