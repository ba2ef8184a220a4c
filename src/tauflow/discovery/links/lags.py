"""Tell a map's lags from an equation's delays, which act half a sample later than they say."""

from collections.abc import Sequence

import numpy as np

from tauflow.arrays import Bools
from tauflow.discovery.proposals import Link
from tauflow.training.samples import Samples

_ODDS_IF_LAWFUL, _ODDS = 50.0, 0.3  # For an equation.
_STRAYS = 0.1  # The share of a map's links that are spread over neighbouring lags.
_LEAST_ERROR = 0.03  # Samples. The terms are no truer to an equation than that.
_WHOLE = 3.0  # Standard errors from a whole lag, within which a map's is taken to be whole.


def is_smooth(samples: Samples) -> bool:
    """Say whether most signals change by ever more over their first lags, unlike random walks."""
    one, two, three = (samples.typical_change(rows) ** 2 for rows in (1, 2, 3))
    return bool(np.mean(~rough(samples) & (three - two > two - one)) > 0.5)


def rough(samples: Samples) -> Bools:
    """Mark the signals of which half does not outlast a step."""
    return np.asarray(samples.typical_change() ** 2 >= samples.states.var(axis=0))


def as_delays(links: Sequence[Link], apart: Bools, lawful: bool, hold_inputs: bool) -> list[Link]:
    """Turn the lags at which regressions read their sources into delays.

    The signals that are marked ``apart`` need not be of the same kind as the others.
    """
    # No term reads a signal sooner than one sample, so that lag is whole in an equation too.
    signals, delays = len(apart), []
    telling = [link for link in links if link.source < signals and link.delay > 1.25]
    chances = [
        _chance_of_an_equation([k for k in telling if apart[k.target] == own], lawful and not own)
        for own in (False, True)
    ]
    for link in links:
        chance = chances[int(apart[link.target])]
        lag, doubt = link.delay, min(chance, 1 - chance) / 4
        if link.source >= signals and hold_inputs:  # It acts from the start of its step.
            lag, doubt = max(lag - 1, 0.0), 0.0
        elif chance > 0.5:
            lag = max(lag - 0.5, 0.0)
        elif abs(lag - round(lag)) < _WHOLE * np.hypot(link.error, 2 * _LEAST_ERROR):
            lag = float(round(lag))
        error = float(np.sqrt(link.error**2 + doubt + _LEAST_ERROR**2))
        delays.append(link._replace(delay=lag, error=error))
    return delays


def _chance_of_an_equation(links: Sequence[Link], lawful: bool) -> float:
    """A map's lags are whole. An equation's may be anything."""
    lags, errors = np.array([link[2:] for link in links]).reshape(-1, 2).T
    spread = np.minimum(np.hypot(errors, 2 * _LEAST_ERROR), 1)[:, None]
    misses = ((lags - lags.round())[:, None] + np.arange(-4, 5)) / spread
    density = (np.exp(-(misses**2) / 2) / spread).sum(axis=1) / np.sqrt(2 * np.pi)
    for_a_map = min(np.log(_STRAYS + (1 - _STRAYS) * density).sum(), 50)
    return float(1 / (1 + np.exp(for_a_map) / (_ODDS_IF_LAWFUL if lawful else _ODDS)))
