"""Decide whether a model with delays has beaten those without, and if not, say why."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tauflow.discovery.contest import (
    EXACT,
    ITERATIONS,
    RANDOM,
    Contest,
    Entry,
    Rivals,
    lead_of,
    only_times_inputs,
)
from tauflow.models.lag_network import ColumnTap, LagNetwork
from tauflow.parallel import parallel_map
from tauflow.training.lag_training import effects
from tauflow.training.scaling import heaped
from tauflow.training.trainer import Trained, evidences

PRICE_OF_A_DELAY = 12.0  # Nats, for having been picked as the best of many lags.
_PRICE_OF_A_MAP = 4.0
_BEYOND_LEANNESS = 0.05  # Nats a row. Leanness alone gains Chen's system a fifth of that.
_LEAN_WIDTHS = 5, 7
LEAST_EFFECT = 0.05
_STRETCHES = 8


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
class Referee:
    contest: Contest

    def best(self, entries: Sequence[Entry]) -> Entry | None:
        sound = [entry for entry in entries if self._is_sound(entry.fit)]
        if not sound:
            return None
        fits = [entry.fit for entry in sound]
        return sound[int((evidences(fits) - [*map(self._price, fits)]).argmax())]

    def ruling(self, entry: Entry, rivals: Rivals) -> Ruling:
        contest, fit = self.contest, entry.fit
        if contest.imposed or not rivals.fits:
            return Ruling(entry)
        lead, price = lead_of(fit, rivals.fits)[0], self._price(fit)
        if only_times_inputs(fit.network):
            return Ruling(entry) if lead >= price else _short_of(entry, lead, price)
        close = -price < lead < _BEYOND_LEANNESS * len(contest.samples)
        if close and self._gives_a_slope(fit.network) and fit.unexplained < RANDOM:
            return self._rematch(entry, rivals)
        return self._on_a_claim(entry, rivals)

    def _on_a_claim(self, entry: Entry, rivals: Rivals) -> Ruling:
        contest, fit = self.contest, entry.fit
        price, faint = self._price(fit), contest.is_faint(fit)
        # The question is whether the lag is needed, so a rival that holds it must do without.
        blind = fit.unexplained > RANDOM or (contest.is_distant(fit) and not contest.periodic)
        others = self._blinded(rivals.fits, fit.network) if blind else rivals.fits
        lead, rival = lead_of(fit, others)
        if faint and lead >= price:  # The rivals must have had as many starts.
            lead, rival = self._lead_after_restarts(fit, others, price)
        if lead < price:
            return _short_of(entry, lead, price)
        curved = [rival for rival in rivals.fits if rival.network.width]
        # One that holds the lag may about tie. If it does far better, something else is at work.
        lacking = blind and curved and fit.unexplained > EXACT
        if lacking and -lead_of(fit, curved)[0] > max(price, lead / 4):
            return Ruling(entry, "an embedding explains far more", close=False)
        if fit.network.discrete and self._only_extends(fit, rivals):
            return Ruling(
                entry, "it adds no more than the next lag of an embedding would", close=False
            )
        if fit.network.discrete and self._is_replaceable(fit, rivals):
            return Ruling(entry, "other lags give most of what it adds")
        if self._is_heaped(fit.network):
            return Ruling(entry, "the signal rests at its least value too often to judge by")
        # Noise alone scatters a lead of 10 nats by about half of itself.
        if _steadiness(fit, rival) <= (1.5 if faint else 2.5):
            return Ruling(entry, "it helps in only a part of the record")
        if len(fit.network.delays) > 1 and contest.steady:
            return Ruling(entry, doubt="any two lags would do for such steady rhythms")
        return Ruling(entry)

    def _rematch(self, entry: Entry, rivals: Rivals) -> Ruling:
        """Try a short lag again, and half of it, with few units: spare ones blur the evidence.

        Half would give a slope just as well, and come to rest. A true delay draws it to its bound.
        """
        contest, first, count = self.contest, entry.fit, len(_LEAN_WIDTHS)
        network = first.network if contest.given else _tied(first)
        short = (network.delays < contest.structures.response) & (contest.leeway(network) > 0)
        halved = network.reshaped(delays=network.delays / (1 + short))
        shapes = [own.reshaped(width=k) for own in (network, halved) for k in _LEAN_WIDTHS]
        fits = parallel_map(contest.trained, shapes)
        entry = (
            self.best([entry, *(entry._replace(fit=fit) for fit in fits[:count] if fit)]) or entry
        )
        ruling, controls = self._on_a_claim(entry, rivals), [*filter(None, fits[count:])]
        resting = not controls or any(map(self._is_sound, controls))
        if ruling.won and (resting or lead_of(entry.fit, controls)[0] < 0):
            return Ruling(entry, doubt="so short a lag may stand in for a hidden variable")
        return ruling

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
        return self.contest.trained(control)

    def _is_sound(self, fit: Trained) -> bool:
        """Say whether every delay that was searched for is in use, and came to rest freely."""
        network, bounds = fit.network, fit.likelihood.setting.bounds
        if bounds is None:
            return True
        low, high = bounds[:, len(network.weights) :]
        free = ((low < network.delays) | (low == 0)) & (network.delays < high)
        shares, given = np.zeros(len(free)), len(self.contest.given)
        for tap, share in zip(network.all_taps, effects(fit).max(axis=0), strict=True):
            if tap.delay is not None:
                shares[tap.delay] = max(shares[tap.delay], share)
        return bool(((shares > LEAST_EFFECT) & free)[given:].all())

    def _price(self, fit: Trained) -> float:
        """Return the nats by which a model must lead those without delays."""
        if only_times_inputs(fit.network):  # It wins a tie with an embedding.
            return -PRICE_OF_A_DELAY
        # A short record offers few lags to pick from. At 3,000 rows the two prices would meet.
        each = (
            1.5 * np.log(len(self.contest.samples))
            if self.contest.is_faint(fit)
            else PRICE_OF_A_DELAY
        )
        # A map can mimic an equation, half a sample off, so the equation wins a tie with it.
        return each * len(fit.network.delays) + _PRICE_OF_A_MAP * fit.network.discrete

    def _lead_after_restarts(
        self, fit: Trained, rivals: list[Trained], price: float
    ) -> tuple[float, Trained]:
        """Restart the rivals, the best first, until one comes within the ``price``."""
        rivals = rivals.copy()
        for k in np.argsort(-evidences(rivals)):
            rivals[k] = self.contest.restarted(rivals[k])
            if lead_of(fit, rivals)[0] < price:
                break
        return lead_of(fit, rivals)

    def _gives_a_slope(self, network: LagNetwork) -> bool:
        """With a lag within the response time, an equation is the leanest of all embeddings."""
        own = (tap.delay for tap in network.taps if tap.column < network.channels)
        return any(
            network.delays[k] < self.contest.structures.response for k in own if k is not None
        )

    def _is_heaped(self, network: LagNetwork) -> bool:
        """Between outbreaks, any lag that foretells the zeros gains without limit."""
        delayed = {tap.column for tap in network.taps if tap.delay is not None}
        return bool(heaped(self.contest.samples).all() and min(delayed) < network.channels)

    def _blinded(self, rivals: list[Trained], network: LagNetwork) -> list[Trained]:
        """Return the rivals, with a control for each one that reads a delay of ``network``."""
        fair = (
            self._control(rival.network, network)
            if any(self._reads_a_delay(tap, network) for tap in rival.network.all_taps)
            else rival
            for rival in rivals
        )
        return [rival for rival in fair if rival]

    def _only_extends(self, fit: Trained, rivals: Rivals) -> bool:
        """Say whether a map's lag lies close behind its embedding, and adds little to it."""
        network, little = fit.network, _BEYOND_LEANNESS * len(self.contest.samples)
        own = (tap for tap in network.taps if tap.column < network.channels)
        reach = max((tap.lag for tap in own if tap.delay is None), default=0)
        near = network.delays.max() <= 2 * reach
        return bool(near and rivals.short and lead_of(fit, [rivals.short])[0] < little)

    def _is_replaceable(self, fit: Trained, rivals: Rivals) -> bool:
        """Say whether other lags give most of what a delay adds to a short embedding."""
        lag = fit.network.delays.max()
        spacing = max(round(min(lag / 8, self.contest.structures.response)), 1)
        # Twice the lag would do for any law, which only has to be applied twice.
        others = self.contest.structures.embedding(min(13, max(int(2 * lag / spacing), 4)), spacing)
        control = self._control(others, fit.network)
        if not (control and rivals.short):
            return False
        with_delay, with_others, without = evidences([fit, control, rivals.short])
        return bool(with_others - without > 0.5 * (with_delay - without))


def _tied(fit: Trained) -> LagNetwork:
    """Make one delay of several that agree within their errors."""
    network, errors = fit.network, fit.delay_errors
    mean = np.average(network.delays, weights=errors**-2.0)
    if (np.abs(network.delays - mean) > 2 * errors).any():
        return network
    taps = tuple(tap if tap.delay is None else replace(tap, delay=0) for tap in network.taps)
    return network.reshaped(taps=taps, delays=[mean])


def _short_of(entry: Entry, lead: float, price: float) -> Ruling:
    reason = f"it raises the log evidence by {lead:.1f}, where {price:.1f} is needed"
    reason = "a model without it is at least as probable" if lead < 0.5 else reason
    return Ruling(entry, reason, close=bool(lead > -price))


def _steadiness(fit: Trained, rival: Trained) -> float:
    """Return a fit's lead in standard errors, from stretches of the record."""
    reach = max(each.likelihood.setting.reach for each in (fit, rival))
    # The rival's own samples: a latent fit's states are smoothed, and so give the future away.
    samples, skipped = rival.likelihood.samples, reach - rival.likelihood.setting.reach
    common = samples.scored(reach)
    if skipped and common.mean() < 0.9:  # It was trained on more rows, which may be harder ones.
        fewer = replace(samples, unknown=samples.unknown | (samples.position < skipped))
        rival = rival.on(fewer, ITERATIONS // 2) or rival
    gains = (rival.likelihood.row_values() - fit.likelihood.row_values())[common]
    saved = (rival.posterior.complexity - fit.posterior.complexity) / _STRETCHES
    totals = saved + np.array([part.sum() for part in np.array_split(gains, _STRETCHES)])
    return float(totals.mean() / totals.std(ddof=1) * np.sqrt(_STRETCHES))
