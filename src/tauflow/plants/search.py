"""Choose one output's model: each input's form in turn, the disturbance, and how it started."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tauflow.arrays import Floats
from tauflow.plants.disturbance import ORDERS, Disturbance
from tauflow.plants.doubts import doubts
from tauflow.plants.likelihood import Fit
from tauflow.plants.log import Log
from tauflow.plants.pair import Form, Pair
from tauflow.plants.residuals import flaw
from tauflow.plants.starts import Scan

SEARCHED_ROWS = 3000
_SWEEPS = 3
_ROUGH_FORMS = Form.FIRST, Form.SECOND, Form.INTEGRATING
_FORMS = *_ROUGH_FORMS, Form.INVERSE, Form.LAGGING
_MOST_TRANSIENTS = 24  # Recordings times inputs.
_WORTHWHILE = 3.0  # Nats, that a sweep must gain for another to follow.
_CONFOUNDED = 4.0  # The most by which transients may raise the variance of a gain.
_SHIFTS = -0.5, -0.2, 0.2, 0.5  # Of the lag.
_CLOSE = 1e-3  # Of a response. A form that errs by less needs no further lag.
_VOLUMES, _PLAIN_LAG = 40, 3.0
_AT_ONCE = Pair(Form.FIRST, -0.7, 0.4)
_ENOUGH = 0.99  # Of the variance, which leaves no room for a slow effect.
_SLOW = Disturbance((2.0,), (0.5,))


class Choice(NamedTuple):
    """The best fit, its `flaw` and, for each input, its `doubts`."""

    fit: Fit
    flaw: float = 0.0
    doubts: Floats | float = 0.0


def choose(log: Log, longest: float) -> Choice:
    """``longest`` is the greatest dead time to look for, in samples."""
    if len(log.output) <= SEARCHED_ROWS:
        fit, rivals = _searched(log, longest)
    else:
        fit, rivals = _from_parts(log, longest), [[] for _ in log.moves]
    return Choice(fit, flaw(fit), doubts(fit, rivals))


def _from_parts(log: Log, longest: float) -> Fit:
    """A slow plant shows in the averages of a long log, and a quick one in any stretch of it."""
    factor = -(-len(log.output) // SEARCHED_ROWS)
    best = _enlarged(_searched(log.liveliest(SEARCHED_ROWS), longest)[0], log, 1)
    if best.explained < _ENOUGH or max(pair.settling for pair in best.timed) > SEARCHED_ROWS / 4:
        slow = _searched(log.coarser(factor), longest / factor)[0]
        best = _best([best, _enlarged(slow, log, factor)])
    return _with_best_background(best)


def choose_pair(step: Floats) -> Pair:
    """Return the pair whose response is most like a unit ``step``'s, which has no noise."""
    rows, size = len(step), np.abs(step).max()
    if not size:
        return Pair(Form.NONE)
    log = Log(
        np.append(0.0, step),
        np.ones(rows + 1, bool),
        np.sign([np.arange(rows + 1.0)]),
        np.arange(rows + 1),
        np.zeros((1, 1)),
    )
    fit = Fit(log, (Pair(Form.NONE),), Disturbance())
    scan = Scan(fit, 0, Disturbance(), rows // 2)
    fits = [
        fit.with_pair(0, scan.best(form)).refined()
        for form in (Form.FIRST, Form.SECOND, Form.INVERSE)
    ]
    close = (own for own in fits if own.solution.spread < _CLOSE * size and own.cost < np.inf)
    return next(close, _best(fits)).pairs[0]


def _enlarged(fit: Fit, log: Log, factor: int) -> Fit:
    timed = tuple(p._replace(dead_time=factor * p.dead_time, lag=factor * p.lag) for p in fit.timed)
    return Fit(log, timed, _SLOW).refined()


def blank(log: Log) -> Fit:
    """Return the fit in which no input has any effect."""
    pairs = tuple(Pair(Form.NONE if own.any() else Form.UNTESTED) for own in log.moves)
    return Fit(log, pairs, _SLOW).refined()


def _searched(log: Log, longest: float) -> tuple[Fit, list[list[Fit]]]:
    """Return the best fit and, for each input, the forms that were tried beside its last one."""
    reach, moved = int(min(longest, log.position.max() / 2)), np.flatnonzero(log.moves.any(axis=1))
    fit, rivals = blank(log), [list[Fit]() for _ in log.moves]
    # The strongest input goes first, so that the order of the columns does not matter.
    order = sorted(moved.tolist(), key=lambda k: _promise(fit, k, reach))
    for sweep in range(_SWEEPS):
        before = fit
        for k in order:
            # Until the other inputs are known, any fine shape would be fitted to their effects.
            rivals[k] = _tried(fit, k, reach, _FORMS if sweep else _ROUGH_FORMS, rough=not sweep)
            fit = _best(rivals[k])
        fit = _with_best_background(fit)
        fit = _best([fit, *_otherwise_ramped(fit, reach)])
        if others := [*_restarts(fit)]:
            fit = _best([fit, _with_best_background(_best(others))])
        same = all(a.form is b.form for a, b in zip(before.timed, fit.timed, strict=True))
        if sweep and (same or before.cost - fit.cost < _WORTHWHILE):
            break
    return fit, rivals


def _otherwise_ramped(fit: Fit, reach: int) -> Iterator[Fit]:
    """Try it with a ramp if it has none, and else without. A ramp may have bent any form."""
    other = replace(fit, ramps=not fit.ramps, disturbance=Disturbance((0.3,)))
    for k in (k for k, pair in enumerate(fit.timed) if pair.form.gains and other.ramps):
        plain = other.with_pair(k, Scan(other, k, other.disturbance, reach).best(Form.FIRST))
        other = _best([other, plain])
    if not other.integrates:
        yield other.refined()


def leftover(fit: Fit) -> Fit:
    """Return a model of all that the inputs leave. A ramp need not last, so forecasts use that."""
    log = fit.log
    left = replace(log, output=(log.output - log.responses(fit.pairs).sum(axis=0)) * log.known)
    return _with_best_background(blank(left))


def _restarts(fit: Fit) -> Iterator[Fit]:
    """Start all the pairs afresh. Slow responses look alike, so one may stand in for another."""
    rows = int(fit.log.position.max())
    if sum(pair.form.gains > 0 for pair in fit.timed) < 2 or not any(map(fit.is_slow, fit.timed)):
        return
    for form, lag in itertools.product((Form.FIRST, Form.SECOND), (rows / 10, rows / 4)):
        fresh = Pair(form, lag / 10, lag, 1.2)
        timed = tuple(fresh if pair.form.gains else pair for pair in fit.timed)
        yield replace(Fit(fit.log, timed, Disturbance()).refined(), disturbance=_SLOW).refined()


def _promise(fit: Fit, k: int, reach: int) -> float:
    return fit.with_pair(k, Scan(fit, k, fit.disturbance, reach).best(Form.FIRST)).misfit


def _best(fits: Iterable[Fit]) -> Fit:
    return min(fits, key=lambda fit: fit.cost)


def _tried(fit: Fit, k: int, reach: int, forms: tuple[Form, ...], rough: bool) -> list[Fit]:
    """Return the best fit of each form. At first the disturbance is not known either."""
    settled = fit
    fit = replace(fit, disturbance=fit.disturbance.of_order(*map(len, fit.disturbance)))
    disturbances = [fit.disturbance, *[Disturbance()] * rough]
    scans, fits = [Scan(fit, k, own, reach) for own in disturbances], []
    for form in forms:
        starts = [fit.with_pair(k, scan.best(form)) for scan in scans]
        if rough:
            starts[-1] = replace(starts[-1], disturbance=Disturbance((0.5,), (0.1,)))
        elif near := [*_like(fit.timed[k], form)]:
            starts.append(_best(own.with_pair(k, p) for own in (fit, settled) for p in near))
        fits.append(_best(start.refined([k]) for start in starts))
    if fit.log.stepped[k]:
        fits.append(fit.with_pair(k, _AT_ONCE).refined([k]))
    fits += [_with_a_flow(fit, k, j, reach) for j in fit.log.flows if j != k]
    fits.append(fit.with_pair(k, Pair(Form.NONE)).refined([k]))
    return fits if rough else fits + _shifted(_best(fits), k)


def _with_a_flow(fit: Fit, k: int, carrier: int, reach: int) -> Fit:
    """Let another input carry this one. No scan by Fourier's transform finds such a dead time."""
    own, flow = fit.timed[k], float(fit.log.inputs[carrier].mean())
    if own.carrier != carrier:
        lag = own.time_constants[0] if own.form.timings > 1 else _PLAIN_LAG
        form = Form.INTEGRATING if own.form.integrates else Form.FIRST
        grid = np.geomspace(1, max(reach, 2), _VOLUMES).tolist()
        fit = _best(
            fit.with_pair(k, Pair(form, each, lag, flow=flow, carrier=carrier)) for each in grid
        )
    own = (fit := fit.refined([k])).timed[k]
    others = _like(own, Form.FIRST if own.form.timings == 3 else Form.SECOND)
    other = _best(
        fit.with_pair(k, each._replace(flow=own.flow, carrier=carrier)) for each in others
    )
    return _best([fit, other.refined([k])])


def _shifted(fit: Fit, k: int) -> list[Fit]:
    """A noisy input, as a controller's is, gives the likelihood many peaks along the dead time."""
    pair = fit.timed[k]
    others = (pair.dead_time + shift * max(pair.lag, 4.0) for shift in _SHIFTS if pair.form.gains)
    starts = (fit.with_pair(k, pair._replace(dead_time=own)) for own in others if own > 0)
    found = (start.refined([k]) for start in starts)
    return [own for own in found if abs(own.timed[k].dead_time - pair.dead_time) > 0.5]


def _like(pair: Pair, form: Form) -> Iterator[Pair]:
    """Yield pairs of another form that answer about as this one does."""
    if not pair.form.gains:
        return
    if pair.form.timings == form.timings:
        yield pair._replace(form=form, carrier=None)
    longer, shorter = np.nan_to_num(pair.time_constants).tolist()
    if form.timings < 3:
        if form.integrates and not pair.form.integrates:
            yield Pair(form, pair.dead_time, max(shorter, 0.5))
        yield Pair(form, pair.dead_time + shorter / 2, max(longer + shorter / 2, 0.5))
        return
    longer = math.inf if pair.form.integrates else longer
    for share in (0.1, 0.3, 0.6):
        moved = min(share * longer, max(pair.dead_time, 0.0))
        yield pair._replace(carrier=None).with_less_dead_time(form, moved)


def _with_best_background(fit: Fit) -> Fit:
    """Choose the disturbance's orders, and whether the plant was at rest."""
    orders = [replace(fit, disturbance=fit.disturbance.of_order(*order)) for order in ORDERS]
    orders.append(replace(fit, disturbance=_SLOW))
    fit = _best([fit, _best(each.refined([]) for each in orders)]).refined()
    resting, moving = replace(fit, at_rest=True), replace(fit, at_rest=False)
    gains = slice(fit.gain_count)
    # Where the gains are learned from the opening alone, a transient would only stand in for them.
    if (
        fit.log.before.size > _MOST_TRANSIENTS
        or (moving.variances[gains] > _CONFOUNDED * resting.variances[gains]).any()
    ):
        return fit if fit.at_rest else resting.refined()
    return _best([fit, (moving if fit.at_rest else resting).refined()])
