"""Weigh delays against embeddings.

Any smooth series can be predicted from its own past, so a lag that predicts is not yet a delay.
Each proposal is trained as a delay equation, with its delays free to move between samples, and
must be more probable than every model without one: an ordinary equation, embeddings and an
autoregression.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tauflow.arrays import Floats
from tauflow.discovery.choices import Choices
from tauflow.discovery.proposals import Proposal
from tauflow.discovery.structures import Structures, with_delays
from tauflow.models.lag_network import ColumnTap, LagNetwork
from tauflow.parallel import parallel_map
from tauflow.training.lag_training import effects, train, train_both_ways
from tauflow.training.samples import Samples
from tauflow.training.scaling import HEAP
from tauflow.training.trainer import Trained, evidences

PRICE_OF_A_DELAY = 12.0  # Nats, for having been picked as the best of many lags.
_PRICE_OF_A_MAP = 4.0
_PRICE_OF_A_SLOPE = 0.05  # Nats a row. Leanness alone gains Chen's system a fifth of that.
LEAST_EFFECT = 0.05
EXACT = 0.01  # A model that leaves less of each step than this has nothing more to explain.
RANDOM = 0.3  # One that leaves more than this describes a random process.
_ITERATIONS = 44
_SHORT = 600  # Rows.
_RESTARTS = 4
_STRETCHES = 8


class Entry(NamedTuple):
    """A model with delays. Without a proposal, it has only those that were given."""

    fit: Trained
    proposal: Proposal | None


class Rivals(NamedTuple):
    """The models without delays. ``short`` is the least embedding among them."""

    fits: list[Trained]
    short: Trained | None


class Ruling(NamedTuple):
    """An entry has won unless there is an ``objection``, which is worded for the user.

    ``close`` says that it was a real contender, and not just the best of some poor lags. With
    a ``doubt`` it is the best model, but its lags are not reported as delays.
    """

    entry: Entry
    objection: str | None = None
    close: bool = True
    doubt: str | None = None

    @property
    def won(self) -> bool:
        return self.objection is None


@dataclass(frozen=True)
class Contest:
    """``given`` taps are in every model with delays, and stay fixed."""

    structures: Structures
    samples: Samples
    seed: int
    given: tuple[ColumnTap, ...]
    choices: Choices
    periodic: bool

    @property
    def imposed(self) -> bool:
        """Whether a signal's delay was given, so that the model must have it."""
        return any(tap.column < self.structures.channels for tap in self.given)

    def run(self, proposals: list[Proposal]) -> tuple[Ruling | None, list[Trained]]:
        """Return the ruling on the best model with delays, if any, and the models without."""
        structures, ordinary = self.structures, []
        if structures.channels > 1 and not self.given and not structures.onsets:
            # Fully observed ordinary equations are common, and dear to embed.
            ordinary = [self._trained(structures.flow(()))]
            if ordinary[0] and ordinary[0].unexplained < EXACT:
                return None, [ordinary[0]]
        options: list[Proposal | None] = [*proposals, *[None] * bool(self.given)]
        flows, rivals = self._flows_and_rivals(options, ordinary)
        flow = self._best(flows)
        ruling = flow and self._judged(flow, rivals)
        won = ruling and ruling.won
        # A map may do better where the samples are far apart, or the steps mostly random.
        if not (flow and won) or structures.response <= 2 or flow.fit.unexplained > RANDOM:
            challenger = self._best(flows + self._maps(flow, options))
            if challenger and challenger is not flow:
                second = self._judged(challenger, rivals)
                ruling = ruling if won and not second.won else second
        return ruling, rivals.fits

    def leeway(self, network: LagNetwork) -> Floats:
        """Return how far each of a network's delays may move in training."""
        leeway = np.clip(0.15 * network.delays, 2.0, self.structures.response + 2.0)
        leeway[: len(self.given)] = 0.0
        return leeway

    def _trained(self, network: LagNetwork) -> Trained | None:
        network, latent = self.choices.imposed(network), self.choices.latent
        leeway = self.leeway(network)
        start = self._at_whole_lags(network) if network.discrete and leeway.any() else None
        fit = train_both_ways(
            network, self.samples, _ITERATIONS, self.seed, leeway, latent, guess=start
        )
        if not fit or network.discrete or len(network.delays) != 1:
            return fit
        if not fit.is_latent and fit.unexplained < 3 * EXACT:
            # Without noise an equation goes on improving long after a linear rival has stopped.
            return fit.on(self.samples, 3 * _ITERATIONS) or fit
        searched = not self.given and not _only_times_inputs(network)
        return self._restarted(fit) if searched and self._is_faint(fit) else fit

    def _at_whole_lags(self, network: LagNetwork) -> Floats | None:
        """Train a map with its delays held at the better of the whole lags on either side.

        Until its curve is learned, a delay would drift to between two lags, where noise averages.
        """
        options = dict.fromkeys(tuple(side(network.delays)) for side in (np.floor, np.ceil))
        held = (
            train(network.reshaped(delays=lags), self.samples, _ITERATIONS // 2, self.seed)
            for lags in options
        )
        if not (fits := [*filter(None, held)]):
            return None
        best = fits[int(evidences(fits).argmax())].network
        return np.r_[best.weights, best.delays]

    def _is_distant(self, fit: Trained) -> bool:
        """A lag within the recent past may stand in for a hidden state."""
        return bool(fit.network.delays.min() >= 2 * self.structures.response)

    def _is_faint(self, fit: Trained) -> bool:
        """Say whether the record is so short and noisy that even a true delay gains little."""
        return self._is_distant(fit) and len(self.samples) < _SHORT and fit.unexplained > RANDOM

    def _restarted(self, fit: Trained) -> Trained:
        """Train a network from other weights too, and return the better fit.

        With few and noisy samples, the prior silences most starts before they find the curve.
        """
        network, leeway, latent = fit.network, self.leeway(fit.network), self.choices.latent
        if not network.width:
            return fit

        def promise(seed: tuple[int, int]) -> float:
            trial = train(network, self.samples, _ITERATIONS // 2, seed, leeway)
            return trial.posterior.evidence if trial else -np.inf

        seed = max(((self.seed, k + 1) for k in range(_RESTARTS)), key=promise)
        other = train_both_ways(network, self.samples, _ITERATIONS, seed, leeway, latent)
        return other if other and _lead(other, [fit])[0] > 0 else fit

    def _flows_and_rivals(
        self, options: Sequence[Proposal | None], ordinary: list[Trained | None]
    ) -> tuple[list[Entry], Rivals]:
        """Train both in one batch. ``ordinary`` holds the equation without delays, if trained."""
        structures = self.structures
        order = min(4 * structures.response + 8, 40 // structures.channels)
        flows = [structures.flow([*self.given, *(o.taps if o else ())]) for o in options]
        plain = [structures.flow(()), *structures.embeddings(), structures.linear(order)]
        fits = parallel_map(self._trained, flows + plain[len(ordinary) :])
        rivals = ordinary + fits[len(flows) :]
        return _entries(fits[: len(flows)], options), Rivals([*filter(None, rivals)], rivals[1])

    def _maps(self, flow: Entry | None, options: Sequence[Proposal | None]) -> list[Entry]:
        """Try the delays in a map, and in a system of higher order, whose present is embedded."""
        structures, networks, tried = self.structures, [], []
        if self.periodic and not self.imposed:  # Any map can copy the last cycle.
            return []
        given = [ColumnTap(tap.column, max(tap.lag - 1, 0)) for tap in self.given]
        for option in list(dict.fromkeys([flow.proposal, *options] if flow else options))[:2]:
            found = [(tap.column, tap.lag - 0.5) for tap in (option.taps if option else ())]
            # An equation's delays say better which lags to start from, if it explains the steps.
            if flow and option is flow.proposal and flow.fit.unexplained < RANDOM:
                lags = flow.fit.network.delays[len(given) :] - 0.5
                found = [(column, lag) for (column, _), lag in zip(found, lags, strict=True)]
            # A map could use a shorter lag simply to sharpen its embedding.
            distant = [ColumnTap(c, lag) for c, lag in found if lag >= 2 * structures.response + 1]
            taps = given + [tap for tap in distant if tap.column < structures.channels]
            # A law that is applied again and again makes its lag's multiples tell, too.
            lags = np.ceil([tap.lag for tap in taps]) + 1
            repeats = not given and len(taps) > 1 and not (lags % lags.min()).any()
            for own in [taps, [taps[lags.argmin()]]] if repeats else [taps]:
                if any(tap.column < structures.channels for tap in own):
                    bases = structures.embedding(structures.channels, 1), structures.embeddings()[0]
                    networks += [with_delays(base, own) for base in bases]
                    tried += [option] * len(bases)
        return _entries(parallel_map(self._trained, networks), tried)

    def _reads_a_delay(self, tap: ColumnTap, network: LagNetwork) -> bool:
        """Say whether a tap of another model reads what a signal's delay in ``network`` does."""
        shift = 0.0 if network.discrete else 0.5  # A rate belongs to the middle of its step.
        return (
            tap.lag >= 1
            and tap not in network.taps
            and any(
                own.column == tap.column < network.channels
                and abs(network.delays[own.delay] - shift - tap.lag) < 1.25
                for own in network.all_taps
                if own.delay is not None
            )
        )

    def _control(self, rival: LagNetwork, network: LagNetwork) -> Trained | None:
        """Train a rival without the taps that read the delays of ``network``."""

        def clear(taps: tuple[ColumnTap, ...]) -> tuple[ColumnTap, ...]:
            return tuple(tap for tap in taps if not self._reads_a_delay(tap, network))

        control = rival.reshaped(taps=clear(rival.taps), linear_taps=clear(rival.linear_taps))
        return self._trained(control)

    def _is_sound(self, fit: Trained) -> bool:
        """Say whether every delay that was searched for is in use, and came to rest freely."""
        network, bounds = fit.network, fit.likelihood.setting.bounds
        if bounds is None:
            return True
        shares = effects(fit).max(axis=0)[[k.delay is not None for k in network.all_taps]]
        low, high = bounds[:, len(network.weights) :]
        free = ((low < network.delays) | (low == 0)) & (network.delays < high)
        return bool(((shares > LEAST_EFFECT) & free)[len(self.given) :].all())

    def _price(self, fit: Trained) -> float:
        """Return the nats by which a model must lead those without delays."""
        if _only_times_inputs(fit.network):  # It wins a tie with an embedding.
            return -PRICE_OF_A_DELAY
        # A short record offers few lags to pick from. At 3,000 rows the two prices would meet.
        each = 1.5 * np.log(len(self.samples)) if self._is_faint(fit) else PRICE_OF_A_DELAY
        # A map can mimic an equation, half a sample off, so the equation wins a tie with it.
        return each * len(fit.network.delays) + _PRICE_OF_A_MAP * fit.network.discrete

    def _best(self, entries: Sequence[Entry]) -> Entry | None:
        sound = [entry for entry in entries if self._is_sound(entry.fit)]
        if not sound:
            return None
        fits = [entry.fit for entry in sound]
        return sound[int((evidences(fits) - [*map(self._price, fits)]).argmax())]

    def _judged(self, entry: Entry, rivals: Rivals) -> Ruling:
        fit = entry.fit
        if self.imposed or not rivals.fits:
            return Ruling(entry)
        claims, faint = not _only_times_inputs(fit.network), self._is_faint(fit)
        random, price = fit.unexplained > RANDOM, self._price(fit)
        # The question is whether the lag is needed, so a rival that holds it must do without.
        blind = claims and (random or (self._is_distant(fit) and not self.periodic))
        others = self._blinded(rivals.fits, fit.network) if blind else rivals.fits
        lead, rival = _lead(fit, others)
        if claims and faint and lead >= price:  # The rivals must have had as many starts.
            lead, rival = _lead(fit, parallel_map(self._restarted, others))
        if lead < price:
            return Ruling(entry, _too_small(lead, price), close=bool(lead > -price))
        curved = [rival for rival in rivals.fits if rival.network.width]
        # One that holds the lag may about tie. If it does far better, something else is at work.
        if blind and curved and -_lead(fit, curved)[0] > max(price, lead / 4):
            return Ruling(entry, "an embedding explains far more", close=False)
        if claims and fit.network.discrete and self._is_replaceable(fit, rivals):
            return Ruling(entry, "other lags give most of what it adds")
        if claims and self._is_heaped(fit.network):
            return Ruling(entry, "the signal rests at its least value too often to judge by")
        # Noise alone scatters a lead of 10 nats by about half of itself.
        if claims and _steadiness(fit, rival) <= (1.5 if faint else 2.5):
            return Ruling(entry, "it helps in only a part of the record")
        if self._gives_a_slope(fit.network) and lead < _PRICE_OF_A_SLOPE * len(self.samples):
            return Ruling(entry, doubt="so short a lag may stand in for a hidden variable")
        return Ruling(entry)

    def _gives_a_slope(self, network: LagNetwork) -> bool:
        """With a lag within the response time, an equation is the leanest of all embeddings."""
        own = (tap.delay for tap in network.taps if tap.column < network.channels)
        return any(network.delays[k] < self.structures.response for k in own if k is not None)

    def _is_heaped(self, network: LagNetwork) -> bool:
        """Between outbreaks, any lag that foretells the zeros gains without limit."""
        values = self.samples.measured
        heaped = (values == np.nanmin(values, axis=0)).mean(axis=0) >= HEAP
        delayed = {tap.column for tap in network.taps if tap.delay is not None}
        return bool(heaped.all() and min(delayed) < network.channels)

    def _blinded(self, rivals: list[Trained], network: LagNetwork) -> list[Trained]:
        """Return the rivals, with a control for each one that reads a delay of ``network``."""
        fair = (
            self._control(rival.network, network)
            if any(self._reads_a_delay(tap, network) for tap in rival.network.all_taps)
            else rival
            for rival in rivals
        )
        return [rival for rival in fair if rival]

    def _is_replaceable(self, fit: Trained, rivals: Rivals) -> bool:
        """Say whether other lags give most of what a delay adds to a short embedding."""
        lag = fit.network.delays.max()
        spacing = max(round(min(lag / 8, self.structures.response)), 1)
        # Twice the lag would do for any law, which only has to be applied twice.
        others = self.structures.embedding(min(13, max(int(2 * lag / spacing), 4)), spacing)
        control = self._control(others, fit.network)
        if not (control and rivals.short):
            return False
        with_delay, with_others, without = evidences([fit, control, rivals.short])
        return bool(with_others - without > 0.5 * (with_delay - without))


def _entries(fits: Sequence[Trained | None], options: Sequence[Proposal | None]) -> list[Entry]:
    return [Entry(fit, option) for fit, option in zip(fits, options, strict=True) if fit]


def _only_times_inputs(network: LagNetwork) -> bool:
    """Every input has some dead time, so to give it one is no claim."""
    columns = [tap.column for tap in network.taps if tap.delay is not None]
    return network.channels <= min(columns) and len(set(columns)) == len(columns)


def _too_small(lead: float, price: float) -> str:
    if lead < 0.5:
        return "a model without it is at least as probable"
    return f"it raises the log evidence by {lead:.1f}, where {price:.1f} is needed"


def _lead(fit: Trained, rivals: Sequence[Trained]) -> tuple[float, Trained]:
    """Return the nats by which a fit is ahead of the best of its rivals, and that rival."""
    own, *theirs = evidences([fit, *rivals])
    return float(own - max(theirs)), rivals[int(np.argmax(theirs))]


def _steadiness(fit: Trained, rival: Trained) -> float:
    """Return a fit's lead in standard errors, from stretches of the record."""
    reach = max(each.likelihood.setting.reach for each in (fit, rival))
    # The rival's own samples: a latent fit's states are smoothed, and so give the future away.
    samples, skipped = rival.likelihood.samples, reach - rival.likelihood.setting.reach
    common = samples.scored(reach)
    if skipped and common.mean() < 0.9:  # It was trained on more rows, which may be harder ones.
        fewer = replace(samples, unknown=samples.unknown | (samples.position < skipped))
        rival = rival.on(fewer, _ITERATIONS // 2) or rival
    gains = (rival.likelihood.row_values() - fit.likelihood.row_values())[common]
    saved = (rival.posterior.complexity - fit.posterior.complexity) / _STRETCHES
    totals = saved + np.array([part.sum() for part in np.array_split(gains, _STRETCHES)])
    return float(totals.mean() / totals.std(ddof=1) * np.sqrt(_STRETCHES))
