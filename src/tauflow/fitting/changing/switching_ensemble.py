"""Forecasts and smoothing that pass from one regime's ensemble to another's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.errors import DivergenceError
from tauflow.fitting.ensemble import Ensemble
from tauflow.fitting.futures import Futures, Origins, pool, simulate
from tauflow.fitting.member import Member
from tauflow.fitting.summary import noise_levels
from tauflow.regimes.switching import Switching, stays_of
from tauflow.training.likelihood import Noise
from tauflow.training.samples import Samples

_ROWS_TO_TELL = 400  # Of a history, from which its last regime is inferred.


@dataclass(frozen=True, eq=False, kw_only=True)
class SwitchingEnsemble(Ensemble):
    """Its members are those of all the ``parts``, one ensemble for each regime."""

    parts: tuple[Ensemble, ...]
    switching: Switching

    @classmethod
    def of(cls, parts: Sequence[Ensemble], shares: Floats, switching: Switching) -> Self:
        pairs = zip(parts, shares.tolist(), strict=True)
        members = [replace(m, share=m.share * share) for part, share in pairs for m in part.members]
        leader = parts[int(shares.argmax())]
        extent = replace(
            leader.extent,
            low=np.min([part.extent.low for part in parts], axis=0),
            high=np.max([part.extent.high for part in parts], axis=0),
            step=np.max([part.extent.step for part in parts], axis=0),
            floored=tuple(np.all([part.extent.floored for part in parts], axis=0).tolist()),
        )
        return cls(
            tuple(sorted(members, key=lambda member: -member.share)),
            leader.filler,
            None,
            extent,
            float(np.exp(shares @ np.log([part.widening for part in parts]))),
            parts=tuple(parts),
            switching=switching,
        )

    @property
    def memory(self) -> int:
        return max(self.switching.reach + _ROWS_TO_TELL, *(part.memory for part in self.parts))

    def smooth(self, samples: Samples) -> Floats:
        labels, pieces = self.switching.infer(samples)[0], []
        samples = self.filled(samples)
        for first, end in stays_of(labels, samples.position):
            part = self.parts[labels[first]]
            piece = samples[max(first - part.members[0].needs, 0) : end]
            pieces.append(part.smooth(piece)[first - end :])
        return np.vstack(pieces)

    def linear_forecast(self, origins: Origins) -> Floats:
        """Use the linear model of the regime that each history ends in."""
        histories, forecasts = origins.history(self.memory, 1).recordings(), []
        for history, future in zip(histories, origins.future, strict=True):
            part = self.parts[self.switching.infer(history)[0][-1]]
            forecasts.append(part.linear_forecast(Origins(history, history.ends, future[None])))
        return np.concatenate(forecasts)

    def _pooled(self, members: list[Member], origins: Origins, paths: int, level: float) -> Floats:
        histories = origins.history(self.memory, 1).recordings()
        with np.errstate(over="ignore", invalid="ignore"):
            drawn = [
                self._paths(*pair, paths) for pair in zip(histories, origins.future, strict=True)
            ]
        measured = np.array(drawn)
        kept = np.isnan(measured).sum(axis=(2, 3)) == 0
        if (kept.mean(axis=1) < 0.5).any():
            raise DivergenceError(
                f"Most sequences of regimes ran away within {measured.shape[2]} steps. Ask for "
                "fewer steps, or forecast with one of model.regimes."
            )
        measured[~kept] = np.nan
        futures = Futures(np.nanmean(measured, axis=1), measured, kept.sum(axis=1) > 0)
        return np.array(pool([futures], np.ones(1), level)[:3])

    def _paths(self, history: Samples, future: Floats, count: int) -> Floats:
        """Draw sequences of regimes, and what would be measured along each. NaN is a runaway."""
        switching, steps, rng = self.switching, len(future), np.random.default_rng(0)
        beliefs = switching.infer(history)[1].probabilities
        present = np.repeat(*_allotted(beliefs[-1], count))
        regimes = switching.chain.futures(present, steps, switching.drive(future), rng)
        paths = np.empty((len(present), steps, history.states.shape[1]))
        for k in np.unique(present):
            began = np.flatnonzero(np.append(True, beliefs[:, k] < beliefs[-1, k] / 2))[-1]
            own = np.flatnonzero(present == k)
            drawn = self._begun(self.parts[k], history, began, future, len(own))
            paths[own] = drawn[rng.permutation(len(own))]
        switched = np.diff(regimes, axis=1, prepend=present[:, None]) != 0
        stays = switched.cumsum(axis=1)
        for stay in range(1, stays.max() + 1):
            for k, part in enumerate(self.parts):
                span = (stays == stay) & (regimes == k)
                if len(own := np.flatnonzero(span.any(axis=1))):
                    paths[own] = self._continued(part, history, future, paths[own], span[own], rng)
        return paths

    def _begun(
        self, part: Ensemble, history: Samples, began: int, future: Floats, count: int
    ) -> Floats:
        """Run one regime from the history, of which it made only the rows from ``began`` on."""
        drawn, shares = [], np.array([member.share for member in part.members])
        for index, paths in zip(*_allotted(shares, count), strict=True):
            for member in filter(None, (part.members[index], part.fallback)):
                own = history[max(began - member.needs, 0) :]
                origins = Origins(own, np.array([len(own) - 1]), future[None])
                futures = simulate(member, origins, self.extent, paths, index, part.contaminated)
                if futures.sound.all():
                    break
            drawn.append(futures.measured[0])
        return np.concatenate(drawn)

    def _continued(
        self,
        part: Ensemble,
        history: Samples,
        future: Floats,
        paths: Floats,
        span: np.ndarray,
        rng: np.random.Generator,
    ) -> Floats:
        """Fill each path's ``span`` by running a regime on from the path so far."""
        firsts, lengths = span.argmax(axis=1), span.sum(axis=1)
        ahead = np.minimum(firsts[:, None] + np.arange(lengths.max()), len(future) - 1)
        within = np.arange(lengths.max()) < lengths[:, None]
        inputs = np.vstack([history.inputs, future])
        values = np.full((*ahead.shape, paths.shape[2]), np.nan)
        for member in filter(None, (part.members[0], part.fallback)):
            # A path is known, so it needs no smoothing.
            exact = replace(member, noise=Noise(member.noise.process, 0 * member.noise.measurement))
            pasts = []
            for path, first in zip(paths, firsts, strict=True):
                states = np.vstack([history.states, path[:first]])[-member.needs :]
                end = len(history) + first
                pasts.append(Samples.of(states, inputs[end - len(states) : end]))
            samples = Samples.join(pasts)
            origins = Origins(samples, samples.ends, future[ahead])
            seed = int(rng.integers(2**31))
            drawn = simulate(exact, origins, self.extent, 2, seed, False).measured
            values = np.where(np.isnan(values), drawn[:, 0], values)
            if not np.isnan(values).any():
                break
        values += noise_levels(part.members)[0] * rng.standard_normal(values.shape)
        paths[span] = values[within]
        return paths


def _allotted(shares: Floats, count: int) -> tuple[Ints, Ints]:
    """Share out pairs of paths. Returns who gets any, and how many."""
    pairs = count // 2
    picks = np.searchsorted(shares.cumsum() / shares.sum(), (np.arange(pairs) + 0.5) / pairs)
    chosen, counts = np.unique(picks, return_counts=True)
    return chosen, 2 * counts
