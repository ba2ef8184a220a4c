"""What a pair's errors must allow for, beyond the curvature of its own form's likelihood."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tauflow.arrays import Floats
from tauflow.plants.disturbance import Disturbance
from tauflow.plants.likelihood import Fit
from tauflow.plants.pair import Form
from tauflow.plants.posterior import Posterior

_ODDS = {Form.SECOND: 1.0, Form.LAGGING: 1.0, Form.INVERSE: 0.3}  # Against the chosen form.
_SHARES = np.array([1, 2, 4, 8, 12, 16, 24, 32]) / 32  # Of the dead time. Each ends a cell.
_HOPELESS = 12.0  # Nats.
_MANY_RESPONSES = 20  # In a record that holds more, no other part can mimic a pair.
# How often in a record the level is as good as new. The first makes white noise.
_DRIFTS = 4, 10, 25, 60, 150
_STRETCHES = 1.25, 1.6, 2.5, 4.0  # Of a lag.
_LIKELY, _PLAUSIBLE = 2.0, 3.0  # Nats.
_SHORTEST_PART, _NOTABLE = 0.1, 0.1  # Of what tells a gain, and of the gain.


class Change(NamedTuple):
    """A gain before and after a ``row``, over the fitted one."""

    row: int
    earlier: float
    later: float


def doubts(best: Fit, rivals: Sequence[Sequence[Fit]]) -> Floats:
    """Return what to add to the errors of each pair's `Pair.reported` values."""
    result = np.zeros((len(best.timed), 3))
    drifting = _drifting(best) if any(map(best.is_slow, best.timed)) else None
    for k, pair in enumerate(best.timed):
        if pair.form.gains:
            change = gain_change(best, k) or Change(0, 1.0, 1.0)
            moved = abs(best.pairs[k].gain) * max(abs(change.earlier - 1), abs(change.later - 1))
            each = [np.array([moved, 0, _hidden(best, k)]) / 2, _scatter(best, k, rivals[k])]
            each += [_rounding(best, k), *([_unsettled(best, drifting, k)] if drifting else [])]
            result[k] = np.max(each, axis=0)
    return result


def gain_change(fit: Fit, k: int) -> Change | None:
    """Look for the row at which one pair's gain changed, by Andrews' (1993) score test."""
    log, errors = fit.log, fit.solution.errors
    white = np.vstack([fit.starts, log.responses(fit.pairs)[k]])
    fit.disturbance.whiten(white, log.known, log.position)
    own = white[-1] - np.linalg.lstsq(white[:-1].T, white[-1])[0] @ white[:-1]
    pulls, sizes = (own * errors).cumsum(), (own**2).cumsum()
    rows = np.flatnonzero(np.abs(sizes - sizes[-1] / 2) < (0.5 - _SHORTEST_PART) * sizes[-1])
    if not len(rows):
        return None
    earlier, later = pulls[rows] / sizes[rows], -pulls[rows] / (sizes[-1] - sizes[rows])
    best = int((scores := pulls[rows] * (earlier - later)).argmax())
    sure = scores[best] / 2 > _HOPELESS * (errors @ errors) / log.count
    if sure and abs(earlier[best] - later[best]) > _NOTABLE:
        return Change(int(rows[best]) + 1, 1 + float(earlier[best]), 1 + float(later[best]))
    return None


def _rounding(best: Fit, k: int) -> Floats:
    """A sensor that shows no noise keeps its rounding error for as long as a level lasts."""
    pair, move = best.pairs[k], np.abs(best.log.moves[k]).max()
    if pair.form.integrates or not best.log.resolution:
        return np.zeros(3)
    gain, lag, _ = np.abs(pair.reported)
    return np.array([gain, 2 * lag, lag]) * best.log.resolution / (6**0.5 * gain * move)


def _drifting(best: Fit) -> Fit:
    """Return the fit under the most drift that is likely, if that is more than its own.

    Slow responses take up part of a drift, so their parameters are integrated out (Harville, 1974).
    """
    rows, fits = best.log.position.max() + 1, []
    for count in (each for each in _DRIFTS if each < rows):
        memory, averaging = (math.atanh(1 - each / rows) for each in (_DRIFTS[0], count))
        fits.append(replace(best, disturbance=Disturbance((memory,), (averaging,))))
    fits = [fit.refined(held=(0, 1)) for fit in fits] + [best]
    rooms = np.array([Posterior(fit).room for fit in fits])
    evidence = rooms - [fit.misfit for fit in fits]
    return fits[np.where(evidence > evidence.max() - _LIKELY, rooms, -np.inf).argmax()]


def _unsettled(best: Fit, drifting: Fit, k: int) -> Floats:
    """If a response is still under way at the end, a longer lag with a greater gain may do too."""
    pair, found = drifting.timed[k], [Posterior(drifting).errors()[k]]
    size, reported = drifting.disturbance.size, best.pairs[k].reported
    place = size + sum(own.form.timings for own in drifting.timed[:k]) + 1
    for power in (-1, 1) if best.is_slow(best.timed[k]) and pair.form.timings > 1 else ():
        for stretch in _STRETCHES:
            start = drifting.with_pair(k, pair._replace(lag=pair.lag * stretch**power))
            fit = start.refined(held=[*range(size), place])
            if (loss := fit.misfit - drifting.misfit) > _PLAUSIBLE or fit.cost == math.inf:
                break
            found.append(np.abs(fit.pairs[k].reported - reported) / max(2 * loss, 4) ** 0.5)
    own = Posterior(best).errors()[k]
    return np.sqrt(np.maximum(np.max(found, axis=0) ** 2 - own**2, 0))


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
