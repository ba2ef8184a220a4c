"""The compiled steps: the 5(4) pair of Dormand and Prince (1980), with its quartic interpolant.

Each accepted step adds its interpolant to the past. A step longer than a delay reads its own
interpolant, and is repeated until the two agree. Indices are unchecked:
`tauflow.engine.adaptive.integration` sizes every buffer.
"""

import math
from typing import NamedTuple

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.engine.adaptive import plan as p
from tauflow.engine.adaptive.curves import TERMS, Curve
from tauflow.engine.adaptive.plan import Plan
from tauflow.engine.compiling import inlined, kernel, routine
from tauflow.engine.simd.calls import call
from tauflow.engine.simd.packs import LANES
from tauflow.engine.simd.spans import Span, numbers, packs

STAGES = 7
_TIMES = np.array([0, 1 / 5, 3 / 10, 4 / 5, 8 / 9, 1, 1])
_TABLEAU = np.array(
    [
        [0, 0, 0, 0, 0, 0],
        [1 / 5, 0, 0, 0, 0, 0],
        [3 / 40, 9 / 40, 0, 0, 0, 0],
        [44 / 45, -56 / 15, 32 / 9, 0, 0, 0],
        [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729, 0, 0],
        [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656, 0],
        [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84],
    ]
)
_ERROR = np.array([71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40])
# What the interpolant adds to the cubic through both ends, times (s (1 - s))**2.
_BULGE = np.array(
    [
        *(-12715105075 / 11282082432, 0, 87487479700 / 32700410799, -10690763975 / 1880347072),
        *(701980252875 / 199316789632, -1453857185 / 822651844, 69997945 / 29380423),
    ]
)

# Readings are moved by this share of the time into the step, to fall on its side of any jump.
_NUDGE = 2e-15
_SHORTEST = 1e-14  # The shortest step, as a share of the time.
_MAX_FORCED = 30  # Shortest steps in a row that may miss the tolerance, to get across a jump.
_MAX_REPEATS = 8  # Of a step that reads its own interpolant, before it is shortened instead.
# Misses of the relative tolerance in one trough that show it to be rounding noise. Smooth troughs
# have a few, and each switch within one adds some tens.
NOISY = 1000
# The default atol: this share of rtol times a state's peak, and this share of the largest peak.
_TROUGH, FLOOR = 1e-6, 1e-18
# A rise from a trough magnifies the error made there. Up to this, it stays far below rtol * peak.
_MOST_RISE = math.log(1e4)
NEVER_SUNK, UNWATCHED = -1.0, -2.0
# The next step is this share of what the error allows, within these multiples of the last one.
_SAFETY, _LEAST_GROWTH, _MOST_GROWTH = 0.85, 0.2, 5.0

# How an attempt went, from best to worst. OVERLAP means that the step read its own interpolant.
# REVIVED means that a state grows back from a trough that was not followed.
FINE, OVERLAP, NOT_FINITE, STALLED, FUTURE, TOO_EARLY, REVIVED = range(7)
TIME, STEP, ASKED = range(3)


class Control(NamedTuple):
    end: float
    rtol: float
    atol: float  # If negative, it follows each state's peak, and vanishes in followed troughs.
    max_step: float
    stops: Floats  # Times to step onto, in order, ending with infinity.


class Work(NamedTuple):
    clock: Floats  # TIME, the next STEP, and the earliest time ASKED of a curve in vain.
    state: Floats
    peaks: Floats
    misses: Ints  # In the present trough. From NOISY on, the state's troughs are not followed.
    rises: Floats  # The logarithm of the growth since a trough, or NEVER_SUNK, or UNWATCHED.
    rates: Floats  # (STAGES, states)
    slots: Floats
    frame: Floats
    cursors: Ints  # For each term, the piece that it read last.


class _Tables(NamedTuple):
    """A `Plan` and the parts of `Work` that evaluate it, as spans."""

    calls: Span
    n_calls: int
    shapes: Span
    first_terms: Span
    terms: Span
    lags: Span
    masses: Span
    weights: Span
    slots: Span
    frame: Span
    lanes: Span  # The frame again, as plain numbers.
    cursors: Span
    clock: Span


@inlined
def _locate(edges: Span, count: int, piece: int, time: float) -> int:
    while piece + 1 < count and edges[piece + 1] <= time:
        piece += 1
    while piece > 0 and edges[piece] > time:
        piece -= 1
    return piece


@inlined
def _quartic(c: Span, s: float) -> float:
    return c[0] + s * c[1] + s * s * (c[2] + s * (c[3] + s * c[4]))


@inlined
def _view(curve: Curve) -> tuple[Span, Span, int, float]:
    """Return the edges, the coefficients, the number of channels and the earliest time."""
    channels = curve.coefficients.shape[1]
    return numbers(curve.edges), numbers(curve.coefficients), channels, curve.earliest


@kernel
def sample(curve: Curve, times: Floats, out: Floats) -> None:
    """Evaluate a curve at sorted times."""
    (edges, coefficients, channels, _), piece = _view(curve), 0
    for row in range(len(times)):
        piece = _locate(edges, len(curve.edges), piece, times[row])
        for i in range(channels):
            terms = coefficients[(piece * channels + i) * TERMS :]
            out[row, i] = _quartic(terms, times[row] - edges[piece])


@inlined
def _evaluate(tables: _Tables, curves: tuple, count: int, time: float, side: float) -> int:
    """Fill the slots from the state in the first ones. Piece ``count`` is the step in hand.

    ``curves`` are the views of the past and of the drive, and the drive's number of pieces.
    ``side`` is 1 to read just after a jump, and -1 to read just before it.
    """
    terms, lags, masses = tables.terms, tables.lags, tables.masses
    slots, frame, cursors, clock = tables.slots, tables.frame, tables.cursors, tables.clock
    past, drive, drive_pieces = curves
    status, last_lag, last_read, found, offset = FINE, 0.0, p.SLOT, past[1], 0.0
    for number in range(tables.n_calls):
        this = tables.calls[number * p.CALL :]
        shape, first = tables.shapes[this[p.SHAPE] :], tables.first_terms[this[p.FIRST_TAP] :]
        for tap in range(shape[0]):
            total = 0.0
            for j in range(first[tap], first[tap + 1]):
                term = terms[j * p.TERM :]
                if term[p.READS] == p.SLOT:
                    total += masses[j] * slots[term[p.CHANNEL]]
                    continue
                lag = lags[j] + (slots[term[p.LAG_SLOT]] if term[p.LAG_SLOT] >= 0 else 0.0)
                # Neighbouring taps often read other channels at the same moment.
                if lag != last_lag or term[p.READS] != last_read:
                    last_lag, last_read, own = lag, term[p.READS], term[p.READS] == p.PAST
                    edges, coefficients, channels, earliest = past if own else drive
                    nudge = _NUDGE * (time + lag) + 1e-300
                    moment, pieces = time - lag + side * nudge, count + 1 if own else drive_pieces
                    piece = cursors[j] = _locate(edges, pieces, cursors[j], moment)
                    found, offset = coefficients[piece * channels * TERMS :], moment - edges[piece]
                    if moment < earliest - 4 * nudge:
                        status, clock[ASKED] = TOO_EARLY, min(clock[ASKED], moment)
                    elif lag < -1e-12 * time:
                        status = FUTURE
                    elif own and piece == count:
                        status = max(status, OVERLAP)
                total += masses[j] * _quartic(found[term[p.CHANNEL] * TERMS :], offset)
            frame[tap] = total
        call(this[p.ADDRESS], (shape, tables.weights[this[p.FIRST_WEIGHT] :], frame))
        for i in range(shape[1]):
            slots[this[p.FIRST_SLOT] + i] = tables.lanes[(shape[0] + i) * LANES]
    return status


@inlined
def _combine(shares: Span, stages: int, rates: Span, states: int) -> float:
    total = 0.0
    for stage in range(stages):
        total += shares[stage] * rates[stage * states]
    return total


@routine
def _attempt(
    tables: _Tables, curves: tuple, count: int, h: float, first_stage: int, x: Span, rates: Span
) -> int:
    """Compute the stages' rates, leaving the new state in the slots."""
    edges, _, states, _ = curves[0]
    slots, time, last_call = (
        tables.slots,
        edges[count],
        tables.calls[(tables.n_calls - 1) * p.CALL :],
    )
    end = last_call[p.FIRST_SLOT] + tables.shapes[last_call[p.SHAPE] + 1]
    result, status = slots[end - states :], FINE
    for stage in range(first_stage, STAGES):
        for i in range(states):
            slots[i] = x[i] + h * _combine(numbers(_TABLEAU[stage]), stage, rates[i:], states)
        moment, side = time + _TIMES[stage] * h, -1.0 if stage else 1.0
        status = max(status, _evaluate(tables, curves, count, moment, side))
        for i in range(states):
            rates[stage * states + i] = result[i]
    return status


@inlined
def _continue_piece(last: Span, s: float, x: Span, states: int, piece: Span) -> None:
    """Guess the step in hand: the last one's parabola, carried on from the present state."""
    for i in range(states):
        c, out = last[i * TERMS :], piece[i * TERMS :]
        out[0], out[3], out[4] = x[i], 0.0, 0.0
        out[1] = c[1] + s * (2 * c[2] + s * (3 * c[3] + 4 * s * c[4]))
        out[2] = c[2] + s * (3 * c[3] + 6 * s * c[4])


@inlined
def _floor(peaks: Span, states: int) -> float:
    floor = 0.0
    for i in range(states):
        floor = max(floor, FLOOR * peaks[i])
    return floor


@inlined
def _conclude(
    h: float,
    new: Span,
    rates: Span,
    states: int,
    peaks: Span,
    misses: Span,
    shortest: bool,
    rtol: float,
    atol: float,
    piece: Span,
) -> tuple[float, float]:
    """Write the interpolant. Return the error, and its distance from the guess, in tolerances."""
    error = moved = 0.0
    floor, inverse = _floor(peaks, states), 1 / h
    for i in range(states):
        c, k = piece[i * TERMS :], rates[i:]
        least = (atol if atol >= 0 else _TROUGH * rtol * peaks[i] + floor) + 1e-100
        relative = rtol * max(abs(c[0]), abs(new[i]))
        own = abs(h * _combine(numbers(_ERROR), STAGES, k, states))
        if relative >= least:
            if 0 < misses[i] < NOISY:
                misses[i] = 0
        elif atol < 0 and c[0] != 0 and misses[i] < NOISY and not shortest:
            # A population grows back from however little is left, so in a trough only the relative
            # error counts, as long as that can be met.
            least = 1e-300
            misses[i] += own > relative + least
        scale = 1 / (relative + least)
        own *= scale
        error = max(error, own if own + abs(new[i]) < math.inf else math.inf)
        moved = max(moved, abs(_quartic(c, h) - new[i]) * scale)
        mean = _combine(numbers(_TABLEAU[STAGES - 1]), STAGES - 1, k, states)
        first, last = k[0], k[(STAGES - 1) * states]
        bulge = _combine(numbers(_BULGE), STAGES, k, states)
        c[1], c[2] = first, (3 * mean - 2 * first - last + bulge) * inverse
        c[3] = (first + last - 2 * mean - 2 * bulge) * inverse * inverse
        c[4] = bulge * inverse * inverse * inverse
    return error, moved


@inlined
def _is_stiff(rates: Span, states: int) -> bool:
    """Say whether stability held the step back, from the two stages that share a time."""
    change = distance = 0.0
    last, before = numbers(_TABLEAU[STAGES - 1]), numbers(_TABLEAU[STAGES - 2])
    for i in range(states):
        k = rates[i:]
        change += abs(k[(STAGES - 1) * states] - k[(STAGES - 2) * states])
        distance += abs(_combine(last, 6, k, states) - _combine(before, 5, k, states))
    return change > distance


@inlined
def _rise(rise: float, old: float, new: float, first: float, last: float, trough: float) -> float:
    """Update a state's entry in `Work.rises`. ``first`` and ``last`` are rates times the step."""
    crosses = min(old, new) < 0 < max(old, new)
    if rise == NEVER_SUNK:
        return 0.0 if abs(new) < abs(old) < trough else UNWATCHED if crosses else rise
    if crosses or old == 0 or new == 0:
        return 0.0
    # The noise of long steps moves either the values or the rates. Growth shows in both.
    growth = min(first / old, last / new)
    return max(rise + (min(growth, math.log(new / old)) if growth > 0 else growth), 0.0)


@kernel
def advance(
    plan: Plan, past: Curve, count: int, drive: Curve, control: Control, work: Work
) -> tuple[int, int, int]:
    """Step until the end is passed, ``past`` is full, or no step works.

    Returns the status, the number of pieces now in ``past``, and how many steps were stiff.
    """
    clock, slots, rates = numbers(work.clock), numbers(work.slots), numbers(work.rates)
    tables = _Tables(
        numbers(plan.calls),
        len(plan.calls),
        numbers(plan.shapes),
        numbers(plan.first_terms),
        numbers(plan.terms),
        numbers(plan.lags),
        numbers(plan.masses),
        numbers(plan.weights),
        slots,
        packs(work.frame),
        numbers(work.frame),
        numbers(work.cursors),
        clock,
    )
    curves = _view(past), _view(drive), len(drive.edges)
    edges, pieces, states, _ = curves[0]
    x, peaks, stops = numbers(work.state), numbers(work.peaks), numbers(control.stops)
    misses, rtol, atol = numbers(work.misses), control.rtol, control.atol
    rises = numbers(work.rises)
    first_stage = stop = stiff = forced = 0
    growth = _MOST_GROWTH
    while clock[TIME] <= control.end and count < len(past.edges):
        time = edges[count] = clock[TIME]
        while stops[stop] <= time * (1 + _NUDGE / 2):
            stop += 1
        shortest = _SHORTEST * time + 1e-60
        wanted = max(min(clock[STEP], control.max_step), shortest)
        arrival = min(time + wanted, stops[stop])
        h, piece = arrival - time, pieces[count * states * TERMS :]
        last = pieces[(count - 1) * states * TERMS :]
        _continue_piece(last, time - edges[count - 1], x, states, piece)
        for _ in range(_MAX_REPEATS):
            status = _attempt(tables, curves, count, h, first_stage, x, rates)
            error, moved = _conclude(
                h, slots, rates, states, peaks, misses, wanted <= shortest, rtol, atol, piece
            )
            if status != OVERLAP or moved < 0.1:
                break
        else:
            error = max(error, 10.0)
        if status > OVERLAP:
            error = math.inf
        if error > 1 and wanted > shortest:
            clock[STEP], growth = h * max(_LEAST_GROWTH, _SAFETY * error**-0.2), 1.0
            continue
        forced = forced + 1 if error > 1 else 0
        if error == math.inf or forced > _MAX_FORCED:
            return max(status, NOT_FINITE if error == math.inf else STALLED), count, stiff
        stiff += _is_stiff(rates, states)
        floor = _floor(peaks, states) / rtol
        for i in range(states):
            if rises[i] != UNWATCHED:
                first, final = h * rates[i], h * rates[(STAGES - 1) * states + i]
                rises[i] = _rise(rises[i], x[i], slots[i], first, final, _TROUGH * peaks[i] + floor)
                if rises[i] > _MOST_RISE:
                    return REVIVED, count, stiff
            if min(x[i], slots[i]) < 0 < max(x[i], slots[i]):
                misses[i] = NOISY  # It is no population.
            x[i], rates[i] = slots[i], rates[(STAGES - 1) * states + i]
            peaks[i] = max(peaks[i], abs(x[i]))
        # After a stop the rate may jump, so the last stage cannot serve as the next first one.
        first_stage = int(arrival < stops[stop])
        step = h * min(growth, _SAFETY * error**-0.2)
        clock[TIME], clock[STEP] = arrival, step if first_stage else max(step, wanted)
        count, growth = count + 1, _MOST_GROWTH
        if arrival >= control.end:
            break
    return FINE, count, stiff
