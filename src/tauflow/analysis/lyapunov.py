"""Lyapunov exponents by repeated orthonormalisation (Benettin et al. 1980; Farmer 1982)."""

import math
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from tauflow.analysis.spectrum import BALANCED, Spectrum, estimate
from tauflow.analysis.starts import (
    DEFAULT_EXPONENTS,
    drive_of,
    first_step,
    history_and_inputs,
    latest_rows,
)
from tauflow.analysis.subject import Subject
from tauflow.analysis.tangent_flow import RunawayError, TangentFlow
from tauflow.arrays import Floats
from tauflow.checks import as_count
from tauflow.engine.program import Scheme
from tauflow.errors import DivergenceError, TauflowError

MAX_EXPONENTS = 512
_BLOCKS = 8  # Stretches of time whose scatter gives the errors.
_FEWEST_ADVANCES = 64  # So that every block holds some.
_DIGITS = 30.0  # The natural logarithm of the range that a history can hold.
_MAX_WORK = 2e10  # Operations on packs at one step size: some tens of seconds.
_MAX_HALVINGS = 8
_STILL = 1e-12  # A state is at rest if it moves by less than this share of its largest size.
_PATIENCE = 100  # A state may keep growing for this many times the shortest run.


def lyapunov(
    model: Any,
    history: Any = None,
    dt: float | None = None,
    n: int | None = None,
    *,
    scheme: Scheme | None = None,
    inputs: Any = None,
    tolerance: float = 0.01,
    allow_drift: bool = False,
    seed: int = 0,
) -> Spectrum:
    """Find the leading Lyapunov exponents of the attractor that a history leads to.

    Sixteen trajectories run until the errors meet the tolerance, and the first quarter of each is
    left out.

    Parameters
    ----------
    model : Equations, a network or a fitted Model
        Of a fitted model this follows the leading member. `Model.lyapunov` weighs them all.
    history : number, array of shape (states,), function of time, or samples (rows, states)
        Of every state, the hidden ones too. Samples are one step apart. The default is ``x(0)``
        of equations, or the end of a fitted model's data.
    dt : float, optional
        The step of RK4, or the time between a map's samples (1 by default). A continuous model's
        step is otherwise halved until the exponents agree.
    n : int, optional
        How many exponents: by default four, or all if there are fewer.
    scheme : Scheme, optional
        A step, method and number of substeps, in place of ``dt``.
    inputs : number, array of shape (inputs,), function of time, or samples (rows, inputs)
        Zero by default. Samples are one step apart, and repeat.
    tolerance : float
        The standard error wanted, as a share of each exponent or of the first that is not zero.
    allow_drift : bool
        Accept a state that grows without bound, such as an angle.
    seed : int

    Examples
    --------
    >>> from tauflow import systems
    >>> spectrum = lyapunov(systems.mackey_glass(), history=1.2, n=3)
    >>> spectrum.chaotic, round(spectrum.dimension, 1)
    (True, 2.1)
    """
    subject = Subject.of(model)
    if scheme is None and dt is not None:
        scheme = Scheme(dt)
    if scheme is not None:
        if subject.recent is not None:
            raise TauflowError(
                "A fitted model keeps the step that it was trained with. Leave dt out."
            )
        subject = replace(subject, scheme=scheme)
    return spectrum_of(
        subject, history, n, inputs, tolerance=tolerance, allow_drift=allow_drift, seed=seed
    )


def spectrum_of(
    subject: Subject,
    history: Any,
    n: int | None,
    inputs: Any,
    *,
    tolerance: float,
    allow_drift: bool = False,
    seed: int = 0,
    effort: float = 1.0,
    clip: bool = False,
) -> Spectrum:
    """Do `lyapunov` with ``effort`` times the work. With ``clip``, ``n`` may be too many."""
    network, scheme, unit = subject.network, subject.scheme, subject.unit
    n = None if n is None else as_count(n, "n", 1, MAX_EXPONENTS)
    rng = np.random.default_rng(as_count(seed, "seed", 0, 2**63 - 1))
    if not isinstance(tolerance, Real) or not 0 < float(tolerance) < 1:
        raise TauflowError(f"tolerance must lie between 0 and 1, not {tolerance!r}.")
    notes = subject.notes
    if inputs is None and subject.input_names and subject.recent is None:
        inputs, notes = 0.0, ("No inputs were given, so they were held at zero.",)
    past, driven = history_and_inputs(subject, history, inputs)

    def measure(scheme: Scheme, tolerance: float) -> Spectrum:
        flow = TangentFlow(network, scheme, drive_of(network, driven, scheme.dt))
        if n is not None and n > flow.size and not clip:
            advice = "Ask for fewer"
            if flow.depth and not network.system.discrete:
                advice += f", or resolve the delay with steps shorter than {scheme.dt:g}"
            raise TauflowError(f"The model has {flow.size} exponents, not n={n}. {advice}.")
        count = min(n or DEFAULT_EXPONENTS, flow.size)
        flow.start(latest_rows(past, flow.depth, scheme.dt), count, rng)
        spectrum = _converge(flow, tolerance, allow_drift, effort * _MAX_WORK)
        # A perturbation that fades by more than the precision within one history is lost in it.
        floor = -_DIGITS / (max(flow.depth, 1) * scheme.dt)
        if (np.isfinite(spectrum.exponents) & (spectrum.exponents < floor)).any():
            note = f"Exponents below {floor / unit:.3g} are near rounding, and may truly be lower."
            return replace(spectrum, notes=(*spectrum.notes, note))
        return spectrum

    if scheme is None:
        first = first_step(network, past, driven, n or DEFAULT_EXPONENTS)
        spectrum = _refine(measure, first, tolerance)
    else:
        spectrum = measure(scheme, tolerance)
    return replace(
        spectrum,
        exponents=spectrum.exponents / unit,
        errors=spectrum.errors / unit,
        duration=spectrum.duration * unit,
        dt=spectrum.dt * unit,
        notes=notes + spectrum.notes,
        verdict=spectrum.verdict if spectrum.converged or spectrum.nonzero[0] else "cannot tell",
    )


def _refine(measure: Callable[[Scheme, float], Spectrum], dt: float, tolerance: float) -> Spectrum:
    """Halve the step until two spectra agree. RK4 leaves the finer a fifteenth of the change."""
    coarse = None
    for halvings in range(_MAX_HALVINGS + 1):
        try:
            fine = measure(Scheme(dt / 2**halvings), tolerance if coarse else 2 * tolerance)
        except RunawayError:
            if halvings == _MAX_HALVINGS:
                raise
            coarse = None
            continue
        if coarse:
            finite = np.isfinite(fine.exponents) & np.isfinite(coarse.exponents)
            now, before = np.where(finite, [fine.exponents, coarse.exponents], 0)
            change = np.abs(now - before)
            chance = 3 * np.hypot(fine.errors, coarse.errors)
            fine = replace(fine, errors=np.hypot(fine.errors, change / 15))
            if not fine.converged or (change <= chance + _wanted(fine, tolerance)).all():
                return fine
        coarse = fine
    note = "The exponents still changed as the step was halved. Are the equations smooth?"
    return replace(fine, converged=False, notes=(*fine.notes, note))


def _wanted(spectrum: Spectrum, tolerance: float) -> Floats:
    """Return the standard error that would do for each exponent."""
    sizes = np.abs(spectrum.exponents)
    clear = sizes[spectrum.nonzero & np.isfinite(sizes)]
    scale = clear[0] if len(clear) else 1e-3 / spectrum.dt
    wanted = tolerance * np.maximum(sizes, scale)
    if not spectrum.nonzero[0]:
        wanted[0] /= 10  # Look harder before calling it zero, or weak chaos would be missed.
    return wanted


def _converge(flow: TangentFlow, tolerance: float, allow_drift: bool, work: float) -> Spectrum:
    """Lengthen the run until the errors meet the tolerance, or ``work`` operations are spent."""
    n, shortest = flow.directions, 1000 + 40 * flow.depth
    times, goal = [0], float(shortest)
    records: list[tuple[Floats, Floats]] = []
    while True:
        while flow.directions and (
            (flow.elapsed < goal and flow.work < work) or len(records) < _FEWEST_ADVANCES
        ):
            records.append(flow.advance())
            times.append(flow.elapsed)
        if not flow.directions:
            return Spectrum(np.full(n, -math.inf), np.zeros(n), 0.0, 0.0, 0.0, flow.dt)
        cuts = np.unique(np.searchsorted(times, np.linspace(0.25, 1, _BLOCKS + 1) * flow.elapsed))
        growth = np.add.reduceat([logs[:, : flow.directions] for logs, _ in records], cuts[:-1])
        durations = np.diff(np.array(times)[cuts]) * flow.dt
        spectrum = estimate(growth, durations, n, flow.dt, complete=n == flow.size)
        sizes = np.maximum.reduceat([size for _, size in records], cuts[:-1])
        growing = (np.diff(sizes, axis=0) > 0).all(axis=0) & (sizes[-1] > 1.5 * sizes[0])
        largest = np.max([size for _, size in records], axis=0)
        if spectrum.chaotic and (flow.motion <= _STILL * largest).all():
            spectrum = replace(spectrum, dimension=0.0, dimension_error=0.0, verdict=BALANCED)
        exhausted, shortfall = flow.work >= work, 4.0
        if allow_drift or not growing.any():
            shortfall = (spectrum.errors / _wanted(spectrum, tolerance)).max()
        elif exhausted or flow.elapsed > _PATIENCE * shortest:
            raise DivergenceError(
                f"State {growing.argmax() + 1} runs away: it is still growing at t = "
                f"{flow.elapsed * flow.dt:.6g}, so there is no attractor to measure. If it is an "
                "angle, pass allow_drift=True."
            )
        if shortfall <= 1 and flow.elapsed >= shortest:
            return spectrum
        if exhausted:
            note = (
                "The run stopped before the errors met the tolerance. The transient may be very "
                "long, or the trajectories may have reached different attractors."
            )
            return replace(spectrum, converged=False, notes=(note,))
        goal = flow.elapsed * min(max(shortfall**2, 1.2), 2.0)
