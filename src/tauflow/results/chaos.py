"""The Lyapunov spectrum of a fitted model, with what the data leave open, and a verdict."""

import math
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from tauflow.analysis.linear import linearised
from tauflow.analysis.lyapunov import MAX_EXPONENTS, spectrum_of
from tauflow.analysis.spectrum import Spectrum
from tauflow.analysis.starts import DEFAULT_EXPONENTS
from tauflow.analysis.subject import Subject
from tauflow.arrays import Floats
from tauflow.checks import as_count
from tauflow.compose.member import Member
from tauflow.compose.mixture import Mixture
from tauflow.errors import DivergenceError
from tauflow.models.free_run import free_run
from tauflow.models.given import uses_time
from tauflow.models.nudged import Nudged
from tauflow.parallel import parallel_map
from tauflow.results.chaos_along_data import chaos_along_data
from tauflow.results.subjects import Subjects
from tauflow.selection.validation import Validation

_DRAWS = 12  # Shared among the members.
_AGREEMENT = 0.9  # The share of the plausible models that a verdict needs.
_MOST_ERROR = 0.9  # A chaotic model's error on held-out data, against the linear model's.
_LAWFUL = 0.5  # The same for the next step alone, where exponents are to follow the data.
_OUTVOTED = 0.1  # With less of the mixture, networks do not speak for it.
_MEMBER_EFFORT, _DRAW_EFFORT = 0.1, 0.01  # Shares of the work that `lyapunov` allows itself.
_MEMBER_TOLERANCE, _DRAW_TOLERANCE = 0.01, 0.03
_LONG_RUN = 20_000  # Samples, of which at most _STRAYING may be half the data's range beyond it.
_STRAYING = 0.005

Run = Spectrum | None
"""None if the trajectory ran away, or left the range of the data."""
Runs = tuple[Run, list[Run]]  # A member's own, and those of its draws.


def ensemble_spectrum(
    subjects: Subjects,
    validation: Validation,
    periodic: bool,
    n: int | None,
    inputs: Any,
    seed: int,
) -> Spectrum:
    """See `Model.lyapunov`."""
    n = None if n is None else as_count(n, "n", 1, MAX_EXPONENTS)
    spectrum, mixture = (
        _of_long_runs(subjects, validation, periodic, n, inputs, seed),
        subjects.mixture,
    )
    # Noise drives a trajectory through places where errors grow, without any chaos.
    lawful = validation.model[0] < _LAWFUL * validation.linear[0] and _nonlinear_lead(mixture)
    # A network that comes to rest may only have lost the attractor that the data are on.
    cycles = spectrum.dimension - 2 * spectrum.dimension_error > 0.5
    doubtful = spectrum.verdict == "cannot tell" or not (spectrum.chaotic or cycles)
    if periodic or inputs is not None or not (lawful and doubtful):
        return spectrum
    count, dt = n or DEFAULT_EXPONENTS, subjects.layout.dt
    return chaos_along_data(mixture, subjects.recent, count, dt) or spectrum


def _nonlinear_lead(mixture: Mixture) -> bool:
    return sum(member.share for member in mixture.members if member.description.local) >= 0.5


def _of_long_runs(
    subjects: Subjects,
    validation: Validation,
    periodic: bool,
    n: int | None,
    inputs: Any,
    seed: int,
) -> Spectrum:
    """Average the spectra of the members' own attractors."""
    mixture, layout = subjects.mixture, subjects.layout
    lasting = [m for m in mixture.members if m.dynamical and m.steady] or mixture.members[:1]
    total = sum(member.share for member in lasting)
    members = tuple(replace(member, share=member.share / total) for member in lasting)
    results = parallel_map(lambda m: _runs(subjects.of(m), m, n, inputs, seed), members)
    shares = np.array([member.share for member in members])
    bounded = [i for i, (own, _) in enumerate(results) if own]
    if not bounded:
        note = (
            "In a long run every member leaves the range of the data, so its exponents would say "
            "nothing of them. Fit more data, raise effort, or remove a trend."
        )
        unknown = np.full(n or 1, np.nan)
        empty = Spectrum(unknown, unknown, math.nan, math.nan, 0.0, layout.dt, converged=False)
        return replace(empty, notes=(note,), verdict="cannot tell")
    spectra = [own for own, _ in results if own]
    count = len(spectra[0].exponents)
    values, errors = np.array([_numbers(spectrum, count) for spectrum in spectra]).swapaxes(0, 1)
    unsettled = [_weight_variance(*results[i], count) for i in bounded]
    mean = _finite_mean(values, shares[bounded], values[0])
    with np.errstate(invalid="ignore"):
        variance = (values - mean) ** 2 + errors**2 + unsettled
    error = np.sqrt(_finite_mean(variance, shares[bounded], errors[0]))
    if math.isnan(values[0, -1]):  # The leader's dimension is over n; the others' would mislead.
        mean[-1] = error[-1] = math.nan
    elif mean[:-1].max() < 0:  # Between a point's dimension and a cycle's there is none.
        mean[-1] = _median(values[:, -1], shares[bounded])
    order = np.argsort(-mean[:-1], kind="stable")
    verdict, reason = _verdict(validation, members, results, periodic, faint=mean[0] < 2 * error[0])
    if verdict == "chaotic" and not _nonlinear_lead(mixture):
        verdict, reason = (
            "cannot tell",
            "The networks are chaotic, but other members forecast as well.",
        )
    lead = sum(member.share for member in mixture.members if member.dynamical)
    scores = validation.scores
    if (
        verdict == "not chaotic"
        and lead < _OUTVOTED
        and _nonlinear_lead(mixture)
        and scores["model"] < _MOST_ERROR * scores["linear"]
    ):
        verdict, reason = (
            "cannot tell",
            "The networks are not chaotic, but other nonlinear members forecast far better.",
        )
    if all(member.description.linear for member in mixture.members):
        verdict = "not chaotic"
        reason = "A linear model with noise forecasts as well as any that was tried."
    notes = [reason, *(note for spectrum in spectra for note in spectrum.notes)]
    if lost := shares.sum() - shares[bounded].sum():
        notes.append(f"{lost:.0%} of the ensemble strays from the data, and is left out.")
    if layout.input_names and inputs is None:
        notes.append("The exponents are those of the response to the last of the training inputs.")
    return Spectrum(
        exponents=mean[order],
        errors=error[order],
        dimension=float(mean[-1]),
        dimension_error=float(error[-1]),
        duration=sum(spectrum.duration for spectrum in spectra),
        dt=layout.dt,
        notes=tuple(dict.fromkeys(notes)),
        verdict=verdict,
    )


def _runs(subject: Subject, member: Member, n: int | None, inputs: Any, seed: int) -> Runs:
    """Return a member's spectrum, and those of draws from its weights' posterior."""
    network, draws = member.network, member.dynamics.draws[: max(round(_DRAWS * member.share), 2)]

    def run(subject: Subject, tolerance: float, effort: float) -> Run:
        try:
            spectrum = spectrum_of(
                subject, None, n, inputs, tolerance=tolerance, effort=effort, seed=seed, clip=True
            )
        except DivergenceError:
            return None
        return spectrum if spectrum.converged else replace(spectrum, notes=subject.notes)

    if member.description.linear:
        nearby = [network.with_parameters(w) for w in [network.weights, *(network.weights + draws)]]
        exact, *drawn = (_linear_spectrum(replace(subject, network=each), n) for each in nearby)
        return exact, list(drawn)
    if inputs is None and _strays(subject, member):
        return None, []
    own = run(subject, _MEMBER_TOLERANCE, _MEMBER_EFFORT * member.share**0.5)
    nudged = [replace(subject, network=Nudged(network, draw)) for draw in draws if own]
    others = parallel_map(lambda other: run(other, _DRAW_TOLERANCE, _DRAW_EFFORT), nudged)
    if own and not own.chaotic and all(other and other.chaotic for other in others):
        # The weights lie in a periodic window narrower than their errors. A draw is more typical.
        return others[0], [own, *others[1:]]
    return own, others


def _strays(subject: Subject, member: Member) -> bool:
    """Say whether a member's attractor lies where no data have shaped it."""
    assert subject.recent is not None
    assert subject.extent is not None
    if uses_time(subject.network):
        return False
    history, driven = np.hsplit(subject.scaling.forward(subject.recent), [subject.states])
    repeated = driven[np.arange(len(driven) + _LONG_RUN) % len(driven)] if driven.size else None
    network, scheme = member.network, asdict(member.dynamics.scheme)
    try:
        run = free_run(network, history, _LONG_RUN, inputs=repeated, all_states=True, **scheme)
    except DivergenceError:
        return True
    low, high = subject.scaling.forward(subject.extent)
    beyond = np.abs(run - (low + high) / 2) > high - low
    return bool(beyond[:, member.dynamics.observation.visible].any(axis=1).mean() > _STRAYING)


def _linear_spectrum(subject: Subject, n: int | None) -> Spectrum:
    """A linear model's exponents are the real parts of its roots, even if it grows."""
    centre = subject.scaling.inverse(np.zeros(subject.states))
    exponents = linearised(subject, centre, subject.levels(None)).roots(n or DEFAULT_EXPONENTS).real
    dimension = 0.0 if exponents.max(initial=-1.0) < 0 else math.nan
    exponents = exponents if len(exponents) else np.array([-math.inf])
    errors = np.zeros(len(exponents))
    return Spectrum(exponents, errors, dimension, 0.0, 0.0, subject.unit, notes=subject.notes)


def _numbers(spectrum: Spectrum, count: int) -> Floats:
    """Return ``count`` exponents and the dimension, and under them their errors."""
    table = np.full((2, count + 1), np.nan)
    known = min(count, len(spectrum.exponents))
    table[:, :known] = spectrum.exponents[:known], spectrum.errors[:known]
    table[:, -1] = spectrum.dimension, spectrum.dimension_error
    return table


def _finite_mean(values: Floats, shares: Floats, otherwise: Floats) -> Floats:
    """Average the finite entries of each column. One that has none takes ``otherwise``."""
    weights = np.isfinite(values) * shares[:, None]
    total = (np.where(weights > 0, values, 0.0) * weights).sum(axis=0)
    return np.divide(total, weights.sum(axis=0), out=otherwise.copy(), where=weights.any(axis=0))


def _median(values: Floats, shares: Floats) -> float:
    order = np.argsort(values)
    return float(values[order][np.searchsorted(shares[order].cumsum(), shares.sum() / 2)])


def _weight_variance(own: Run, drawn: list[Run], count: int) -> Floats:
    """Return the draws' scatter about the member, less what their short runs explain."""
    tables, zero = np.array([_numbers(run, count) for run in drawn if run]), np.zeros(count + 1)
    if own is None or not len(tables):
        return zero
    with np.errstate(invalid="ignore"):
        excess = (tables[:, 0] - _numbers(own, count)[0]) ** 2 - tables[:, 1] ** 2
    return np.maximum(_finite_mean(excess, np.ones(len(tables)), zero), 0.0)


def _is_calm(run: Spectrum) -> bool:
    return run.verdict == "not chaotic" or bool(run.exponents[0] < 2 * run.errors[0])


def _tally(chaotic: float, calm: float) -> str:
    if chaotic < 0.005:
        return "none is chaotic"
    share = "all" if chaotic >= 0.995 else f"{chaotic:.0%}"
    return f"{share} are chaotic" + f" and {calm:.0%} are not" * (calm >= 0.005)


def _verdict(
    validation: Validation,
    members: tuple[Member, ...],
    results: list[Runs],
    periodic: bool,
    faint: bool,
) -> tuple[str, str]:
    """Let the members and their draws vote. Returns the verdict and its reason."""
    chaotic = calm = bounded = 0.0
    for member, (own, drawn) in zip(members, results, strict=True):
        vote = member.share / (1 + len(drawn))
        for run in filter(None, [own, *drawn]):
            bounded += vote
            if run.chaotic and not member.description.linear:
                chaotic += vote
            elif member.description.linear or _is_calm(run):
                calm += vote
    votes = f"Of the models that fit the data, {_tally(chaotic, calm)}."
    if (strayed := 1 - bounded) >= 0.005:
        votes += f" {strayed:.0%} leave the range of the data."
    if (unclear := bounded - chaotic - calm) >= 0.005:
        votes += f" {unclear:.0%} give no clear answer."
    # To run away is no sign of chaos. Data that repeat have a vote too, so a majority then does.
    if calm >= 0.5 and (periodic or calm >= _AGREEMENT * bounded):
        return "not chaotic", votes
    if chaotic < _AGREEMENT or faint:
        return "cannot tell", votes
    if not (validation.model < _MOST_ERROR * validation.linear).mean() > 0.25:
        return "cannot tell", "The model is chaotic, but hardly forecasts better than a linear one."
    return "chaotic", votes
