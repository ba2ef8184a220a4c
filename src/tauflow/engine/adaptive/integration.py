"""Drive the adaptive steps over a whole run, and say what went wrong if they fail."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real

import numpy as np

from tauflow.arrays import Floats
from tauflow.engine.adaptive import dormand_prince as steps
from tauflow.engine.adaptive.curves import Curve
from tauflow.engine.adaptive.plan import DRIVE, PAST, PlanBuilder
from tauflow.engine.simd.packs import allocate
from tauflow.errors import DataError, DivergenceError, StiffnessError, TauflowError

_STRETCH = 8192  # Steps between returns to Python, which drops the past that is out of reach.
_FIRST_STEP = 1e-6  # Steps grow fivefold each, so a short one costs little.
# The most stops that delays may carry on from the inputs, from the history, and from a jump at each
# later round. Beyond these, the control of the error has to find them.
_MOST_INPUT_ECHOES, _MOST_HISTORY_ECHOES, _MOST_LATER_ECHOES = 20_000_000, 1_000_000, 2000


@dataclass(frozen=True)
class Accuracy:
    """The tolerances of a run, and the limits on its steps."""

    rtol: float
    atol: float | None
    max_step: float
    max_steps: int

    def __post_init__(self) -> None:
        if not isinstance(self.rtol, Real) or not 1e-14 <= self.rtol <= 0.1:
            raise TauflowError(f"rtol must be from 1e-14 to 0.1, not {self.rtol!r}.")
        for name in ("max_step", "max_steps"):
            if not isinstance(value := getattr(self, name), Real) or not float(value) > 0:
                raise TauflowError(f"{name} must be a positive number, not {value!r}.")
        if self.atol is not None and not (isinstance(self.atol, Real) and self.atol >= 0):
            raise TauflowError(f"atol must be zero or more, not {self.atol!r}.")


class ShortHistoryError(DataError):
    """A delay reaches back before what is known, to the time ``asked``."""

    def __init__(self, time: float, asked: float) -> None:
        super().__init__(
            f"At t = {time:.6g} a delay reads the time {asked:.6g}, which is before the history "
            "starts. Pass a longer history."
        )
        self.asked = asked


def integrate(
    builder: PlanBuilder,
    history: Curve,
    start: Floats,
    drive: Curve,
    times: Floats,
    jumps: Floats,
    accuracy: Accuracy,
    follow_troughs: bool = False,
) -> Floats:
    """Return the states at sorted ``times``, which have no influence on the steps.

    Following a decay to the relative tolerance takes ten times the steps, and matters only if the
    state grows back. So the run first does without, and starts again if one does.
    """
    end, out = float(times[-1]), np.empty((len(times), len(start)))
    if times[0] < history.earliest:
        raise ShortHistoryError(0.0, times[0])
    done = int(np.searchsorted(times, 0.0))
    steps.sample(history, times[:done], out[:done])
    out[times == 0] = start
    atol = -1.0 if accuracy.atol is None else float(accuracy.atol)
    stops = _stops(builder, history, drive, jumps)
    control = steps.Control(end, float(accuracy.rtol), atol, float(accuracy.max_step), stops)
    rises = np.full(len(start), steps.UNWATCHED)
    if accuracy.atol is None and not follow_troughs:
        sunk = (start != 0) & (accuracy.rtol * np.abs(start) < steps.FLOOR * np.abs(start).max())
        rises = np.where(sunk, 0.0, steps.NEVER_SUNK)
    work = steps.Work(
        clock=np.array([0.0, _FIRST_STEP, 0.0]),
        state=start.copy(),
        peaks=np.abs(start),
        misses=np.full(len(start), 0 if follow_troughs else steps.NOISY, dtype=np.int64),
        rises=rises,
        rates=np.empty((steps.STAGES, len(start))),
        slots=np.empty(builder.slots),
        frame=allocate(builder.frame_size),
        cursors=np.zeros(len(builder.plan.terms), dtype=np.int64),
    )
    reach = math.inf if builder.varies else builder.reach(PAST) * (1 + 1e-9)
    past, time, taken = history, 0.0, 0
    while time < end:
        past, kept = _with_room(past, time - reach)
        work.cursors[:] = 0
        status, count, stiff = steps.advance(builder.plan, past, kept, drive, control, work)
        before, time, taken = time, float(work.clock[steps.TIME]), taken + count - kept
        if status != steps.FINE:
            if (rises >= 0).any():  # Other failures too may come of a trough's error.
                return integrate(builder, history, start, drive, times, jumps, accuracy, True)
            raise _failure(status, work)
        past = Curve(past.edges[:count], past.coefficients[:count], past.earliest)
        reached = int(np.searchsorted(times, time, side="right"))
        steps.sample(past, times[done:reached], out[done:reached])
        done = reached
        if time < end:
            step = (time - before) / (count - kept)
            _check_pace(time, step, taken, (end - time) / step, stiff / (count - kept), accuracy)
    return out


def _with_room(past: Curve, oldest: float) -> tuple[Curve, int]:
    """Drop the pieces before ``oldest`` and add empty ones. Also returns how many were kept."""
    first = max(int(np.searchsorted(past.edges, oldest)) - 2, 0)
    kept = len(past.edges) - first
    edges = np.empty(kept + max(_STRETCH, kept))
    coefficients = np.empty((len(edges), *past.coefficients.shape[1:]))
    edges[:kept], coefficients[:kept] = past.edges[first:], past.coefficients[first:]
    return Curve(edges, coefficients, past.earliest), kept


def _stops(builder: PlanBuilder, history: Curve, drive: Curve, jumps: Floats) -> Floats:
    """List the times at which the rate or one of its first few derivatives may jump."""

    def echoes(times: Floats, lags: Iterable[float], most: int) -> Floats:
        shifts = np.array(list(lags))
        later = np.add.outer(times, shifts).ravel() if len(times) * len(shifts) <= most else shifts
        return np.unique(later[later > 0])

    lags = builder.point_lags
    found = [echoes(drive.edges[1:], lags[DRIVE], _MOST_INPUT_ECHOES), np.r_[0.0, jumps]]
    found += [
        echoes(edges, lags[PAST], _MOST_HISTORY_ECHOES) for edges in (found[0], history.edges)
    ]
    latest = found[1]
    for _ in range(5):  # Each echo is one order smoother, and the method is of order five.
        found.append(latest := echoes(latest, lags[PAST], _MOST_LATER_ECHOES))
    return np.r_[np.unique(np.concatenate(found)), math.inf]


def _failure(status: int, work: steps.Work) -> TauflowError:
    time, size = float(work.clock[steps.TIME]), np.abs(work.state).max()
    if status == steps.TOO_EARLY:
        return ShortHistoryError(time, float(work.clock[steps.ASKED]))
    if status == steps.FUTURE:
        return TauflowError(f"A delay turns negative at t = {time:.6g}, and would read the future.")
    if status == steps.STALLED or size > 1e12:
        return DivergenceError(
            f"The solution or its rate blows up at t = {time:.6g}, where the state has reached "
            f"{size:.3g}. Check the signs in the equations, or stop before that time."
        )
    return DivergenceError(
        f"The rate is not a finite number at t = {time:.6g}, where the state is "
        f"{np.array2string(work.state, precision=4, threshold=8)}. Look for a division by zero, "
        "or a root or logarithm of a negative number: sqrt(max(x, 0)) avoids one."
    )


def _check_pace(
    time: float, step: float, taken: int, to_come: float, stiff_share: float, accuracy: Accuracy
) -> None:
    limit = accuracy.max_steps
    pace = (
        f"at t = {time:.6g}: with steps of {step:.2g}, the run would take {taken + to_come:.2g} of "
        f"them, over max_steps={limit:.2g}."
    )
    if stiff_share > 0.5 and taken + to_come > limit:
        raise StiffnessError(
            f"The equations are stiff {pace} Replace the fastest variable by its steady value, "
            "or raise max_steps."
        )
    # Steps may lengthen again, so a slow stretch is given a wide benefit of the doubt.
    if taken > limit or (taken > limit / 100 and to_come > 100 * limit):
        raise StiffnessError(
            f"The run is too slow {pace} Smooth any switch that chatters, loosen rtol or atol, or "
            "raise max_steps."
        )
