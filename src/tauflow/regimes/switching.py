"""Tell the regimes of any series apart, with the experts and the chain that a search found."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.errors import FitError
from tauflow.regimes.chain import Beliefs, Chain, pin
from tauflow.regimes.expert_fitter import ExpertFitter
from tauflow.regimes.experts import Expert
from tauflow.regimes.search import RegimeSearch
from tauflow.regimes.single import beats_one_network
from tauflow.regimes.terms import Embedding, Past, in_pieces
from tauflow.training.samples import Samples
from tauflow.training.scaling import Scaling

SURE = 0.9  # A row trains a regime only if it belongs there with this probability.


@dataclass(frozen=True)
class Driver:
    """The input that decides the regime, by its position among the inputs."""

    index: int
    centre: float
    spread: float

    @classmethod
    def of(cls, samples: Samples, index: int) -> Self:
        values = samples.inputs[:, index]
        return cls(index, float(values.mean()), float(values.std()) or 1.0)

    def values(self, inputs: Floats) -> Floats:
        return (inputs[:, self.index] - self.centre) / self.spread

    def muted(self, samples: Samples) -> Samples:
        """Hide it from the experts, or one of them could mimic all the regimes."""
        others = np.arange(samples.inputs.shape[1]) != self.index
        return replace(samples, inputs=samples.inputs * others)


@dataclass(frozen=True, eq=False)
class Switching:
    """Its methods take samples in the user's units.

    ``supported`` is false if the number of regimes was imposed, and fewer would do as well.
    """

    experts: tuple[Expert, ...]
    chain: Chain
    embedding: Embedding
    scaling: Scaling
    driver: Driver | None = None
    supported: bool = True

    @classmethod
    def learned(
        cls,
        samples: Samples,
        longest: int,
        seed: int,
        count: int | None = None,
        known: Ints | None = None,
        driver: int | None = None,
    ) -> Self:
        """Find ``count`` regimes, or as many as there are, with delays up to ``longest`` rows.

        ``known`` holds each row's regime or -1, and needs a ``count``. Without it the regimes are
        numbered as they first appear. ``driver`` is a position among the inputs.
        """
        column = None if driver is None else Driver.of(samples, driver)
        fitter = ExpertFitter(column.muted(samples) if column else samples, longest, seed)
        drive = column.values(samples.inputs[fitter.rows]) if column else None
        search = RegimeSearch(fitter, None if known is None else known[fitter.rows], drive)
        division = search.run(count) if known is None or count is None else search.labelled(count)
        free = count is None and driver is None and len(division.fits) > 1
        if free and not beats_one_network(search, division):
            division = search.single()
        labels, size = division.beliefs.probabilities.argmax(axis=1), len(division.fits)
        if count is not None and size < count:
            raise FitError(
                f"The data do not divide into {count} regimes: only {size} had enough samples. "
                "Ask for fewer, or for regimes='auto'."
            )
        order = np.arange(size)
        if known is None:
            order = np.argsort((labels[:, None] == order).argmax(axis=0), kind="stable")
        chain = Chain(division.chain.transitions[np.ix_(order, order)])
        if drive is not None and size > 1:
            chain = Chain.driven(np.argsort(order)[labels], drive, search.position, size)
        experts = tuple(division.fits[k].expert for k in order)
        supported = count in (None, 1) or known is not None or search.supports(division)
        return cls(experts, chain, fitter.past.embedding, fitter.scaling, column, supported)

    @property
    def reach(self) -> int:
        """How many rows must come before one that tells anything."""
        return max(self.embedding.reach(expert.terms) for expert in self.experts)

    def scores(self, samples: Samples) -> Floats:
        """Return the log likelihoods that `Chain` reads. They are equal where a row cannot tell."""
        return self._by_row(samples, lambda past: self._judged(past)[0])

    def latest(self, samples: Samples) -> tuple[Floats, Floats, Floats]:
        """Return the last row's `scores`, and each expert's prediction of it and errors."""

        def both(past: Past) -> Floats:
            scores, errors = self._judged(past)
            noise = np.array([expert.noise for expert in self.experts])
            predictions = past.samples.states[:, None] - errors * noise
            return np.concatenate([scores, predictions, errors], axis=2)

        last, end = self._by_row(samples, both)[-1], 2 + samples.states.shape[1]
        scores, errors = last[:, :2].copy(), last[:, end:]
        return (
            scores,
            self.scaling.inverse(last[:, 2:end]),
            errors if scores.any() else errors * np.nan,
        )

    def _judged(self, past: Past) -> tuple[Floats, Floats]:
        errors = [expert.errors(past) for expert in self.experts]
        each = np.stack(
            [e.scores(past, own) for e, own in zip(self.experts, errors, strict=True)], 1
        )
        scored = past.scored(*(expert.terms for expert in self.experts))
        return np.where(scored[:, None, None], each, 0.0), np.stack(errors, axis=1)

    def _by_row(self, samples: Samples, work: Callable[[Past], Floats]) -> Floats:
        samples = self.driver.muted(samples) if self.driver else samples
        terms = [expert.terms for expert in self.experts]
        return in_pieces(work, self.scaling.standardised(samples), self.embedding, terms)

    def drive(self, inputs: Floats) -> Floats | None:
        """Return the standardised driver from rows of inputs."""
        return self.driver.values(inputs) if self.driver else None

    def infer(self, samples: Samples, known: Ints | None = None) -> tuple[Ints, Beliefs]:
        """Return the most probable sequence of regimes, and each row's probabilities."""
        scores = self.scores(samples)
        pin(scores, known)
        arguments = scores, samples.position, self.drive(samples.inputs)
        return self.chain.labels(*arguments), self.chain.beliefs(*arguments)


def stays_of(labels: np.ndarray, position: Ints) -> list[tuple[int, int]]:
    """Return the first row, and the row after the last, of each stay in a regime."""
    firsts = np.flatnonzero((position == 0) | (labels != np.roll(labels, 1))).tolist()
    return list(zip(firsts, [*firsts[1:], len(labels)], strict=True))
