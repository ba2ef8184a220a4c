"""Refuse a history that a mixture cannot go on from."""

import warnings
from collections.abc import Sequence

import numpy as np

from tauflow.arrays import Floats
from tauflow.compose.archive import ARCHIVE_ROWS
from tauflow.compose.levels import OUTSIDE
from tauflow.compose.mixture import LATEST_ROWS, Ensemble, Mixture
from tauflow.display import listed
from tauflow.errors import DataError
from tauflow.plants.identifying import tied
from tauflow.training.samples import Samples

_INTEGRATING = 0.25  # With this share of such members, a model is taken to hold at any level.
_APART = 0.01  # Spreads, by which inputs that were tied may differ through rounding.
_FAR_OUTSIDE = 5.0  # Widths of the training range.


def check_history(ensemble: Ensemble, history: Samples, names: Sequence[str]) -> None:
    """Check the range, the last value and the length of what a forecast is to go on from."""
    for mixture, channels in ensemble.mixtures:
        own = history.states[-LATEST_ROWS:, channels], [names[k] for k in channels]
        check_range(mixture, *own)
        check_end(mixture, *own)
        check_length(mixture, len(history))


def check_signals(ensemble: Ensemble, signals: Floats, names: Sequence[str]) -> None:
    for mixture, channels in ensemble.mixtures:
        check_range(mixture, signals[:, channels], [names[k] for k in channels])


def check_length(mixture: Mixture, rows: int) -> None:
    trained = [member for member in mixture.members if not member.forecaster.learns]
    if sum(m.share * (1 if mixture.can_start(m.forecaster, rows) else -1) for m in trained) < 0:
        raise DataError(
            f"The history has {rows} sample{'s' * (rows != 1)}, but the model looks back over "
            f"{mixture.needs}. Pass a longer history, or fit again with a smaller max_delay."
        )


def check_end(mixture: Mixture, signals: Floats, names: Sequence[str]) -> None:
    """One value cannot tell a fault from a new level, unless faults are known to be common."""
    wild = mixture.extent.wild(signals)
    if wild.any() and mixture.current and not mixture.members[0].description.screens:
        channel = int(wild.argmax())
        raise DataError(
            f"The last value of {names[channel]!r}, {signals[-1, channel]:.3g}, leaps by over "
            "five times the range of the training data. If it is a fault, mark it as missing. "
            "If not, check the unit, or fit a model to data like these."
        )


def check_range(mixture: Mixture, signals: Floats, names: Sequence[str]) -> None:
    """A learned network knows nothing far from its data, unless it models only changes."""
    excess, extent = mixture.extent.excess(signals), mixture.extent
    local = any(member.description.local for member in mixture.members)
    integrating = sum(m.share for m in mixture.members if m.description.integrating)
    if excess.max() < OUTSIDE or not local or integrating >= _INTEGRATING:
        return
    channel = int(excess.argmax())
    fact = (
        f"{names[channel]!r} is near {np.median(signals[:, channel]):.3g}, but the model has "
        f"only seen {extent.low[channel]:.3g} to {extent.high[channel]:.3g}"
    )
    if excess.max() > _FAR_OUTSIDE:
        raise DataError(f"{fact}. Check the unit, or fit a model to data like these.")
    warnings.warn(f"{fact}, so the result is an extrapolation.", stacklevel=5)


def check_inputs(mixture: Mixture, inputs: Floats, names: Sequence[str]) -> None:
    """Refuse future inputs that move in a way that those of the training data never did."""
    extent, archive, channels = mixture.extent, mixture.archive, len(mixture.extent.step)
    if extent.equations:
        return
    low, high, advice = (
        extent.low[channels:],
        extent.high[channels:],
        "Fit a model to data in which",
    )
    still = mixture.plant.spread == 0 if mixture.plant else low == high
    for k in np.flatnonzero(still & ~np.isclose(inputs, low, 1e-6, 0).all(axis=0)).tolist():
        raise DataError(
            f"{names[k]!r} was always {low[k] + 0:g} in the training data, so its effect is not "
            f"known. {advice} it moves, or use process_model with inputs_before."
        )
    beyond = np.maximum(inputs - high, low - inputs).max(axis=0) > _FAR_OUTSIDE * (high - low)
    for k in np.flatnonzero(beyond & (low < high)).tolist():
        raise DataError(
            f"{names[k]!r} goes far beyond the {low[k]:.3g} to {high[k]:.3g} of the training data. "
            f"Check the unit. {advice} it goes so far."
        )
    if not archive or len(archive.series) == ARCHIVE_ROWS or (low < high).sum() < 2:
        return
    seen = archive.samples.inputs[:, moving := np.flatnonzero(low < high)]
    centre, spread = seen.mean(axis=0), seen.std(axis=0) + 1e-300
    for direction in tied(((seen - centre) / spread).T):
        if np.abs((inputs[:, moving] - centre) / spread @ direction).max() > _APART:
            together = listed([repr(names[k]) for k in moving[np.abs(direction) > _APART]])
            raise DataError(
                f"{together} always moved together in the training data, so their own effects are "
                f"not known. {advice} each moves alone."
            )
