"""Search a record for delays and dead times: scans propose them, and a contest decides."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tauflow.discovery.choices import Choices
from tauflow.discovery.contest import Contest
from tauflow.discovery.dead_times import onset
from tauflow.discovery.proposals import Link, Proposal, Scans, response_time
from tauflow.discovery.referee import LEAST_EFFECT, PRICE_OF_A_DELAY, Ruling
from tauflow.discovery.rounds import run_contest
from tauflow.discovery.scan import Profile
from tauflow.discovery.structures import Structures
from tauflow.models.lag_network import ColumnTap
from tauflow.parallel import parallel_map
from tauflow.spectra import lagged_products
from tauflow.training.lag_training import effects
from tauflow.training.samples import Samples
from tauflow.training.trainer import Trained

_SCANNED_ROWS = 100_000
_LONG_LAG = 100
_FEW_ROWS = 300
_MOST_PROPOSALS = 4


@dataclass(frozen=True, eq=False)
class Discovery:
    """What the search found, in units of samples.

    Attributes
    ----------
    contest : Contest
        It holds the part of the record that the networks were trained on.
    response : int
        The signals' time scale.
    thinning : tuple
        The arguments of `Samples.thinned` that gave that part.
    ruling : Ruling or None
        On the best model with delays, whether it won or not.
    rivals : list of Trained
        The models without.
    onsets : tuple
        For each input, the shortest lag at which it acts; None where it has no effect.
    profiles : dict
        The scans to show: those of the delays that won, or else the best of each column.
    """

    contest: Contest
    response: int
    thinning: tuple[int, int]
    ruling: Ruling | None
    rivals: list[Trained]
    onsets: tuple[int | None, ...]
    profiles: dict[Link, Profile]

    @property
    def delayed(self) -> Trained | None:
        """The model with delays, if it won."""
        return self.ruling.entry.fit if self.ruling and self.ruling.won else None

    @property
    def structures(self) -> Structures:
        return self.contest.structures

    @property
    def samples(self) -> Samples:
        return self.contest.samples

    def part(self, samples: Samples) -> Samples:
        """Return the same rows of the record in other units."""
        return samples.thinned(*self.thinning)

    def links(self, delayed: Trained | None) -> list[Link]:
        """List the delays of ``delayed``, and the onsets of inputs that it does not time."""
        found, channels = [], self.structures.channels
        if delayed is not None:
            network, shares = delayed.network, effects(delayed)
            for tap, share in zip(network.all_taps, shares.T, strict=True):
                if tap.delay is not None:
                    # A map's tap is read one sample before the value that it sets.
                    delay = float(network.delays[tap.delay] + network.discrete)
                    error = float(delayed.delay_errors[tap.delay])
                    acts = (share > 3 * LEAST_EFFECT) | (share == share.max())
                    found += [Link(tap.column, int(c), delay, error) for c in np.flatnonzero(acts)]
        timed = {link.source for link in found}
        for source, lag in enumerate(self.onsets, channels):
            if lag is not None and source not in timed:
                # Every dead time within one sample has its first effect at the same lag.
                delay = max(lag + (0.5 if self.structures.hold_inputs else 1.5), 0.0)
                targets = {e.target for e in self.profiles if e.source == source} or {0}
                found += [Link(source, c, delay, 12**-0.5) for c in sorted(targets)]
        return found


def discover(
    samples: Samples,
    *,
    longest: int,
    rows: int,
    seed: int,
    choices: Choices,
    given: Sequence[ColumnTap] = (),
    free: set[int] | None = None,
    progress: Callable[[str], None] = lambda stage: None,
) -> Discovery:
    """Search standardised samples for delays up to ``longest``, training on about ``rows`` rows.

    The ``given`` delays stay fixed. ``free`` are the columns to search, by default all.
    """
    progress("scanning for delays")
    channels, columns = samples.states.shape[1], samples.series.shape[1]
    scanned = samples.thinned(_SCANNED_ROWS, _SCANNED_ROWS)
    response = response_time(scanned)
    periodic = _is_periodic(scanned)
    if periodic:  # Every further cycle would offer the same lags again.
        longest = min(longest, max(_LONG_LAG, 8 * min(response, 24)))
    if periodic and columns == channels:  # A lag of nearly a cycle merely copies the last one.
        longest = min(longest, max(round(0.7 * _main_period(scanned)), 3))
    memory = min(response + 2, 12, max(len(scanned) // 40, 1))
    # A plant that is slow beside its samples is still of low order, and needs no long lags.
    spacing = min(response, 24 if columns > channels else 200)
    width = max(min(round(0.7 * spacing), len(scanned) // 30), 1)
    kinds = dict.fromkeys([(width, 0), (1, memory), (1, 0)])
    scans = parallel_map(lambda kind: Scans(scanned, longest, *kind), list(kinds))
    free = set(range(columns)) if free is None else free
    proposals = _shortlist(scans, free, response) if free else []
    if len(scanned) < _FEW_ROWS and free and not periodic:
        # Over a few cycles no lag stands out sharply, and trying the best one is cheap.
        for link in scans[0].best_additions((), 1, free):
            if not any(list(proposal.profiles) == [link] for proposal in proposals):
                proposals.insert(0, Proposal(scans[0].conditional((link,)), 0.0))

    first_looks = _first_looks(scans[1])
    inputs = range(channels, columns)
    onsets = tuple(_onset(scanned, column, first_looks, given, response) for column in inputs)
    lags = [tap.lag for tap in given] + [link.delay for p in proposals for link in p.profiles]
    reach = int(max(lags + [lag or 0 for lag in onsets], default=0))
    thinning = rows, max(rows // 4, 8 * reach, min(60 * response, 2 * rows))
    subset = samples.thinned(*thinning)
    soonest = 0 if choices.feedthrough is False else -1
    starts = tuple(soonest if choices.feedthrough or not k or k < 0 else k for k in onsets)
    supported = int(subset.position.max()) // 5
    structures = Structures(channels, len(subset), spacing, supported, starts, choices.hold_inputs)

    progress("weighing delays against embeddings")
    contest = Contest(structures, subset, seed, tuple(given), choices, periodic)
    ruling, rivals = run_contest(contest, proposals)
    proposal = ruling.entry.proposal if ruling and ruling.won else None
    profiles = first_looks if proposal is None else proposal.profiles
    return Discovery(contest, response, thinning, ruling, rivals, onsets, profiles)


def _shortlist(scans: list[Scans], free: set[int], response: int) -> list[Proposal]:
    """Take the sharpest proposals of each scan in turn, leaving out near repeats."""
    ranked = []
    for found in parallel_map(lambda scan: scan.propose(2 + len(free), free), scans):
        sharp = [p for p in found if p.sharpness and _worth_its_cost(p, scans[1])]
        ranked.append(sorted(sharp, key=lambda p: -p.sharpness))
    chosen: list[Proposal] = []
    for proposal in filter(None, itertools.chain(*itertools.zip_longest(*ranked))):
        own, *others = (np.array([(t.column, t.lag) for t in p.taps]) for p in (proposal, *chosen))
        near = [0, max(response // 4, 1)]
        if not any(o.shape == own.shape and (np.abs(o - own) <= near).all() for o in others):
            chosen.append(proposal)
    return chosen[:_MOST_PROPOSALS]


def _worth_its_cost(proposal: Proposal, map_scans: Scans) -> bool:
    """Long lags are dear to train, so they must add a real share to what the recent past tells."""
    links = tuple(proposal.profiles)
    return all(
        map_scans.conditional(links)[link].remaining[link.delay - 2 : link.delay + 3].min() < 0.95
        for link in links
        if link.delay > _LONG_LAG
    )


def _first_looks(scans: Scans) -> dict[Link, Profile]:
    """Return, for each column, its profile for the channel that it tells most about."""
    best: dict[int, tuple[float, Link, Profile]] = {}
    for target in range(scans.channels):
        for source, profile in scans.profiles(target, ()).items():
            lag = (profile.dips(1) or [0])[0]
            if source not in best or profile.remaining[lag] < best[source][0]:
                best[source] = profile.remaining[lag], Link(source, target, lag), profile
    return {link: profile for _, link, profile in best.values()}


def _onset(
    samples: Samples,
    column: int,
    looks: dict[Link, Profile],
    given: Sequence[ColumnTap],
    response: int,
) -> int | None:
    if lags := [tap.lag for tap in given if tap.column == column]:
        return int(min(lags)) - 1
    link = next(link for link in looks if link.source == column)
    # Where no lag stands out, a far one is more likely chance than a dead time.
    clear = looks[link].gain(link.delay) > PRICE_OF_A_DELAY
    return onset(samples, column, link.delay if clear else 0, response)


def _is_periodic(samples: Samples) -> bool:
    """Say whether the series returns to itself, noise apart, after a long time."""
    x = max(samples.recordings(), key=len).states
    x, rows = x - x.mean(axis=0), len(x)
    lags, energy = np.arange(1, rows // 2), np.cumsum((x**2).sum(axis=1))
    overlap = np.sqrt(energy[rows - 1 - lags] * (energy[-1] - energy[lags - 1])) + 1e-300
    near, far = np.split(lagged_products(x).sum(axis=1)[lags] / overlap, [rows // 4])
    steady = energy[-1] - energy[-1 - rows // 3] > 0.3 * energy[rows // 3]
    # A slow drift is as well correlated, but it does not swing away in between.
    return bool(rows > 20 and steady and far.max() > 0.97 * near.max() > 0.4 and near.min() < 0)


def _main_period(samples: Samples) -> float:
    """Return the longest of the periods at which the signals have the most power."""
    x = max(samples.recordings(), key=len).states
    power = np.abs(np.fft.rfft(x - x.mean(axis=0), axis=0))
    return float(len(x) / (1 + power[1:].argmax(axis=0).min()))
