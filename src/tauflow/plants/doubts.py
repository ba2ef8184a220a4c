"""What other forms would say of a pair. The curvature of the likelihood knows only its own."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from tauflow.arrays import Floats
from tauflow.plants.likelihood import Fit
from tauflow.plants.pair import Form

_ODDS = {Form.SECOND: 1.0, Form.LAGGING: 1.0, Form.INVERSE: 0.3}  # Against the chosen form.
_SHARES = np.array([1, 2, 4, 8, 12, 16, 24, 32]) / 32  # Of the dead time. Each ends a cell.
_HOPELESS = 12.0  # Nats.
_MANY_RESPONSES = 20  # In a record that holds more, no other part can mimic a pair.


def doubt(best: Fit, k: int, rivals: Sequence[Fit]) -> Floats:
    """Return what to add to the errors of one pair's `Pair.reported` values."""
    if not best.timed[k].form.gains:
        return np.zeros(3)
    return np.maximum(_scatter(best, k, rivals), [0, 0, _hidden(best, k) / 2])


def _scatter(best: Fit, k: int, rivals: Sequence[Fit]) -> Floats:
    """Return how far the rivals' values lie from the chosen one's, by their odds.

    Those are Akaike's, since a small second lag that Schwarz would drop is common in real plants.
    """
    own = best.timed[k]
    alike = [
        fit
        for fit in rivals
        if (pair := fit.timed[k]).form.gains
        and (pair.form.integrates, pair.carrier) == (own.form.integrates, own.carrier)
        and fit.cost < np.inf
    ]
    if not alike:
        return np.zeros(3)
    costs = np.array([f.cost - f.size * (np.log(f.log.count) / 2 - 1) for f in alike])
    values = np.array([fit.pairs[k].reported for fit in alike])
    squares = (values - values[np.argmin([fit.cost for fit in alike])]) ** 2
    # A slow zero that all but cancels a lag can give any gain.
    squares[[fit.timed[k].form is Form.INVERSE for fit in alike], :2] = 0.0
    return np.sqrt(np.average(squares, axis=0, weights=np.exp(costs.min() - costs)))


def _hidden(best: Fit, k: int) -> float:
    """Return the 95 % bound on the part of a dead time that is a lag or an inverse response.

    The chosen form lies on the edge of those richer ones, and their best fit often falls onto it.
    """
    own = best.timed[k].form
    richer = (
        form
        for form in _ODDS
        if form.integrates == own.integrates
        and best.timed[k].dead_time > 0
        and form.timings + form.gains > own.timings + own.gains
    )
    parts, odds = np.transpose([(0, 1), *(c for form in richer for c in _profile(best, k, form))])
    return float(np.quantile(parts, 0.95, weights=odds, method="inverted_cdf"))


def _profile(best: Fit, k: int, form: Form) -> Iterator[tuple[float, float]]:
    """Yield ever larger parts of the dead time, and the odds that a ``form`` accounts for them."""
    pair, dead_time = best.timed[k], best.disturbance.size
    others = [j for j, own in enumerate(best.timed) if own.form.gains and j != k]
    for width, share in zip(np.diff(_SHARES, prepend=0), _SHARES, strict=True):
        part = float(share - width / 2) * pair.dead_time
        start = best.with_pair(k, pair.with_less_dead_time(form, part))
        fit = start.refined([k], held=range(dead_time + 1))
        if fit.misfit > best.misfit + _HOPELESS:
            return
        if len(best.log.output) < pair.settling * _MANY_RESPONSES:
            fit = fit.refined([k, *others], held=[dead_time])
        # Its dead time is integrated over. Any further parameter costs a nat, as Akaike has it.
        loss = fit.misfit - best.misfit + fit.size - best.size - 1
        if fit.cost < math.inf:
            yield part, _ODDS[form] * width * math.exp(min(-loss, _HOPELESS))
