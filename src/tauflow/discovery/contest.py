"""Weigh delays against embeddings.

Any smooth series can be predicted from its own past, so a lag that predicts is not yet a delay.
Each proposal is trained as a delay equation, with its delays free to move between samples, and
must be more probable than every model without one: an ordinary equation, embeddings and an
autoregression.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tauflow.arrays import Floats
from tauflow.discovery.choices import Choices
from tauflow.discovery.proposals import Proposal
from tauflow.discovery.structures import Arc, Structures, with_arcs
from tauflow.models.lag_network import LagNetwork, Link
from tauflow.parallel import parallel_map
from tauflow.training.lag_training import Trained, effects, evidences, train_both_ways
from tauflow.training.samples import Samples

PRICE_OF_A_DELAY = 12.0  # Nats, for having been picked as the best of many lags.
LEAST_EFFECT = 0.05
EXACT = 0.01  # A model that leaves less of each step than this has nothing more to explain.
_ITERATIONS = 44
_STRETCHES = 8
_RANDOM = 0.3  # A model that leaves more of each step than this describes a random process.

Entry = tuple[Trained | None, Proposal | None]


@dataclass(frozen=True)
class Contest:
    """``given`` arcs are in every model with delays, and stay fixed."""

    structures: Structures
    samples: Samples
    seed: int
    given: tuple[Arc, ...]
    choices: Choices
    periodic: bool

    @property
    def imposed(self) -> bool:
        """Whether a signal's delay was given, so that the model must have it."""
        return any(column < self.structures.channels for column, _ in self.given)

    def run(
        self, proposals: list[Proposal]
    ) -> tuple[Trained | None, Proposal | None, list[Trained]]:
        """Return the model with delays if one wins, its proposal, and the models without."""
        structures = self.structures
        rivals = []
        if structures.channels > 1 and not self.given and not structures.onsets:
            # Fully observed ordinary equations are common, and dear to embed.
            rivals = self._train([structures.flow(())])
            if rivals[0] and rivals[0].unexplained < EXACT:
                return None, None, [rivals[0]]
        order = min(4 * structures.response + 8, 40 // structures.channels)
        plain = [structures.flow(()), *structures.embeddings(), structures.linear(order)]
        options: list[Proposal | None] = [*proposals, *[None] * bool(self.given)]
        sets = [[*self.given, *(option.arcs if option else ())] for option in options]
        fits = self._train([structures.flow(arcs) for arcs in sets] + plain[len(rivals) :])
        short = (rivals + fits[len(sets) :])[1]
        others = [fit for fit in rivals + fits[len(sets) :] if fit]
        entries = list(zip(fits, options, strict=False))
        winner = self._best(entries)
        stands = self._stands(winner[0], others, short)
        if (
            not stands
            or structures.response <= 2
            or (winner[0] and winner[0].unexplained > _RANDOM)
        ):
            challenger = self._best(entries + self._maps(winner, options))
            if challenger[0] is not winner[0] and self._stands(challenger[0], others, short):
                return (*challenger, others)
        return (*winner, others) if stands else (None, None, others)

    def leeway(self, network: LagNetwork) -> Floats:
        """Return how far each of a network's delays may move in training."""
        leeway = np.clip(0.15 * network.delays, 2.0, self.structures.response + 2.0)
        leeway[: len(self.given)] = 0.0
        return leeway

    def _train(self, networks: Sequence[LagNetwork]) -> list[Trained | None]:
        def train(network: LagNetwork) -> Trained | None:
            network, latent = self.choices.imposed(network), self.choices.latent
            leeway = self.leeway(network)
            fit = train_both_ways(network, self.samples, _ITERATIONS, self.seed, leeway, latent)
            simple = not network.discrete and len(network.delays) == 1
            if fit and simple and not fit.latent and fit.unexplained < 3 * EXACT:
                # Without noise an equation goes on improving long after a linear rival has stopped.
                return fit.retrained(self.samples, 3 * _ITERATIONS) or fit
            return fit

        return parallel_map(train, networks)

    def _maps(self, flow: Entry, options: Sequence[Proposal | None]) -> list[Entry]:
        """Try the delays in a map, and in a system of higher order, whose present is embedded."""
        structures, networks, tried = self.structures, [], []
        if self.periodic and not self.imposed:  # Any map can copy the last cycle.
            return []
        given = [(column, max(lag - 1, 0)) for column, lag in self.given]
        for option in list(dict.fromkeys([*[flow[1]] * bool(flow[0]), *options]))[:2]:
            found = [(column, lag - 0.5) for column, lag in (option.arcs if option else ())]
            if flow[0] and option is flow[1]:  # Its delays say which whole lags to start from.
                lags = np.rint(flow[0].network.delays[len(given) :] - 0.5)
                found = [(column, lag) for (column, _), lag in zip(found, lags, strict=True)]
            # A map could use a shorter lag simply to sharpen its embedding.
            shortest = 2 * structures.response + 1
            arcs = given + [
                (c, lag) for c, lag in found if c < structures.channels and lag >= shortest
            ]
            if any(column < structures.channels for column, _ in arcs):
                bases = structures.embedding(structures.channels, 1), structures.embeddings()[0]
                networks += [with_arcs(base, arcs) for base in bases]
                tried += [option] * len(bases)
        return list(zip(self._train(networks), tried, strict=True))

    def _reads_a_delay(self, link: Link, network: LagNetwork) -> bool:
        """Say whether a link of another model reads what a signal's delay in ``network`` does."""
        shift = 0.0 if network.discrete else 0.5  # A rate belongs to the middle of its step.
        return link.lag >= 1 and any(
            own.column == link.column < network.channels
            and abs(network.delays[own.delay] - shift - link.lag) < 1.25
            for own in network.all_links
            if own.delay is not None
        )

    def _control(self, rival: LagNetwork, network: LagNetwork) -> Trained | None:
        """Train a rival without the links that read the delays of ``network``."""

        def clear(links: tuple[Link, ...]) -> tuple[Link, ...]:
            return tuple(link for link in links if not self._reads_a_delay(link, network))

        return self._train(
            [rival.reshaped(links=clear(rival.links), linear_links=clear(rival.linear_links))]
        )[0]

    def _is_sound(self, fit: Trained) -> bool:
        """Say whether every delay that was searched for is in use, and came to rest freely."""
        network, bounds = fit.network, fit.likelihood.setting.bounds
        if bounds is None:
            return True
        shares = effects(fit).max(axis=0)[[k.delay is not None for k in network.all_links]]
        low, high = bounds[:, len(network.weights) :]
        free = ((low < network.delays) | (low == 0)) & (network.delays < high)
        return bool(((shares > LEAST_EFFECT) & free)[len(self.given) :].all())

    def _price(self, fit: Trained) -> float:
        columns = [link.column for link in fit.network.links if link.delay is not None]
        # An input has some dead time, so timing it is no claim, and wins a tie with an embedding.
        free = self.structures.channels <= min(columns) and len(set(columns)) == len(columns)
        # A map can mimic an equation, half a sample off, so the equation wins a tie with it too.
        return (
            -PRICE_OF_A_DELAY
            if free
            else PRICE_OF_A_DELAY * len(columns) + 4 * fit.network.discrete
        )

    def _best(self, entries: Sequence[Entry]) -> Entry:
        sound = [(fit, option) for fit, option in entries if fit and self._is_sound(fit)]
        if not sound:
            return None, None
        scores = evidences([fit for fit, _ in sound]) - [self._price(fit) for fit, _ in sound]
        return sound[int(scores.argmax())]

    def _stands(self, fit: Trained | None, rivals: list[Trained], short: Trained | None) -> bool:
        """Say whether a model with delays beats those without. ``short`` is the least embedding."""
        if fit is None or self.imposed or not rivals:
            return fit is not None
        network, price = fit.network, self._price(fit)
        if price > 0 and fit.unexplained > _RANDOM:
            # A long autoregression holds any linear delay, so it must do without that lag.
            fair = (
                self._control(rival.network, network)
                if any(self._reads_a_delay(link, network) for link in rival.network.all_links)
                else rival
                for rival in rivals
            )
            rivals = [rival for rival in fair if rival]
        own, *theirs = evidences([fit, *rivals])
        if own - price < max(theirs):
            return False
        if price > 0 and network.discrete and fit.unexplained <= _RANDOM:
            spacing = max(round(min(network.delays.max() / 8, self.structures.response)), 1)
            control = self._control(self.structures.embedding(13, spacing), network)
            if control and short and _is_replaceable(fit, control, short):
                return False
        return price < 0 or _wins_throughout(fit, rivals[int(np.argmax(theirs))])


def _is_replaceable(fit: Trained, control: Trained, short: Trained) -> bool:
    """Say whether other lags give most of what a delay adds to a short embedding."""
    with_delay, with_others, without = evidences([fit, control, short])
    return bool(with_others - without > 0.5 * (with_delay - without))


def _wins_throughout(fit: Trained, rival: Trained) -> bool:
    """Say whether a fit's lead is spread over the record, as a lucky lag's would not be."""
    reach = max(each.likelihood.setting.reach for each in (fit, rival))
    samples, skipped = fit.likelihood.samples, reach - rival.likelihood.setting.reach
    common = samples.scored(reach)
    if common.mean() < 0.9:  # The rival was trained on more rows, which may be harder ones.
        fewer = replace(samples, unknown=samples.unknown | (samples.position < skipped))
        rival = rival.retrained(fewer, _ITERATIONS // 2) or rival
    gains = (rival.likelihood.row_values() - fit.likelihood.row_values())[common]
    saved = (rival.posterior.complexity - fit.posterior.complexity) / _STRETCHES
    totals = saved + np.array([part.sum() for part in np.array_split(gains, _STRETCHES)])
    return bool(totals.mean() > 2.5 * totals.std(ddof=1) / np.sqrt(_STRETCHES))
