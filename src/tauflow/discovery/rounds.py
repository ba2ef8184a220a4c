"""Which models are trained in a `Contest`: equations first, and maps if those fall short."""

from collections.abc import Sequence

import numpy as np

from tauflow.discovery.contest import EXACT, RANDOM, Contest, Entry, Rivals
from tauflow.discovery.proposals import Proposal
from tauflow.discovery.referee import Referee, Ruling
from tauflow.discovery.structures import with_delays
from tauflow.models.lag_network import ColumnTap
from tauflow.parallel import parallel_map
from tauflow.training.trainer import Trained


def run_contest(contest: Contest, proposals: list[Proposal]) -> tuple[Ruling | None, list[Trained]]:
    """Return the ruling on the best model with delays, if any, and the models without."""
    structures, referee, ordinary = contest.structures, Referee(contest), []
    if structures.channels > 1 and not contest.given and not structures.onsets:
        # Fully observed ordinary equations are common, and dear to embed.
        ordinary = [contest.trained(structures.flow(()))]
        if ordinary[0] and ordinary[0].unexplained < EXACT:
            return None, [ordinary[0]]
    options: list[Proposal | None] = [*proposals, *[None] * bool(contest.given)]
    flows, rivals = _flows_and_rivals(contest, options, ordinary)
    flow = referee.best(flows)
    ruling = flow and referee.ruling(flow, rivals)
    won = ruling and ruling.won
    # A map may do better where the samples are far apart, or the steps mostly random.
    if not (flow and won) or structures.response <= 2 or flow.fit.unexplained > RANDOM:
        challenger = referee.best(flows + _maps(contest, flow, options))
        if challenger and challenger is not flow:
            second = referee.ruling(challenger, rivals)
            ruling = ruling if won and not second.won else second
    return ruling, rivals.fits


def _flows_and_rivals(
    contest: Contest, options: Sequence[Proposal | None], ordinary: list[Trained | None]
) -> tuple[list[Entry], Rivals]:
    """Train both in one batch. ``ordinary`` holds the equation without delays, if trained."""
    structures = contest.structures
    order = min(4 * structures.response + 8, 40 // structures.channels)
    flows = [structures.flow([*contest.given, *(o.taps if o else ())]) for o in options]
    plain = [structures.flow(()), *structures.embeddings(), structures.linear(order)]
    fits = parallel_map(contest.trained, flows + plain[len(ordinary) :])
    rivals = ordinary + fits[len(flows) :]
    return _entries(fits[: len(flows)], options), Rivals([*filter(None, rivals)], rivals[1])


def _maps(contest: Contest, flow: Entry | None, options: Sequence[Proposal | None]) -> list[Entry]:
    """Try the delays in a map, and in a system of higher order, whose present is embedded."""
    structures, networks, tried = contest.structures, [], []
    if contest.periodic and not contest.imposed:  # Any map can copy the last cycle.
        return []
    given = [ColumnTap(tap.column, max(tap.lag - 1, 0)) for tap in contest.given]
    for option in list(dict.fromkeys([flow.proposal, *options] if flow else options))[:2]:
        found = [(tap.column, tap.lag - 0.5) for tap in (option.taps if option else ())]
        # An equation's delays say better which lags to start from, if it explains the steps.
        smooth = structures.response > 1  # Or else it took a map's steps for noise.
        if flow and option is flow.proposal and smooth and flow.fit.unexplained < RANDOM:
            lags = flow.fit.network.delays[len(given) :] - 0.5
            found = [(column, lag) for (column, _), lag in zip(found, lags, strict=True)]
        # A map could use a shorter lag simply to sharpen its embedding.
        distant = [ColumnTap(c, lag) for c, lag in found if lag >= 2 * structures.response + 1]
        taps = given + [tap for tap in distant if tap.column < structures.channels]
        # A law that is applied again and again makes its lag's multiples tell too, and in a
        # rough signal, any lag at which two of its strands happen to move alike.
        lags = np.ceil([tap.lag for tap in taps]) + 1
        repeats = not given and len(taps) > 1 and not (smooth and (lags % lags.min()).any())
        for own in [taps, [taps[lags.argmin()]]] if repeats else [taps]:
            if any(tap.column < structures.channels for tap in own):
                bases = structures.embedding(structures.channels, 1), structures.embeddings()[0]
                networks += [with_delays(base, own) for base in bases]
                tried += [option] * len(bases)
    return _entries(parallel_map(contest.trained, networks), tried)


def _entries(fits: Sequence[Trained | None], options: Sequence[Proposal | None]) -> list[Entry]:
    return [Entry(fit, option) for fit, option in zip(fits, options, strict=True) if fit]
