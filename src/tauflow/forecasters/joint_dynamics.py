"""The dynamics of a `JointNetwork`, whose past is estimated one part at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from tauflow.arrays import Floats, Ints, Rng
from tauflow.discovery.wide import side_by_side
from tauflow.forecasters.dynamics import Dynamics, Start
from tauflow.forecasters.forecaster import Training
from tauflow.models.joint_network import Columns, JointNetwork
from tauflow.threads import thread_map
from tauflow.training.gaps import ends_of_runs
from tauflow.training.likelihood import Noise
from tauflow.training.samples import Samples

_SWEEPS = 2
_LONG_GAP = 6  # Rows, after which a filled value is too vague to learn from.


def driven(
    samples: Samples, targets: Sequence[int], sources: Sequence[int], estimate: Floats
) -> Samples:
    """Return some signals' samples, with an ``estimate`` of its sources as their inputs."""
    signals = estimate.shape[1]
    columns = [estimate[:, k] if k < signals else samples.inputs[:, k - signals] for k in sources]
    inputs = np.reshape(columns, (len(sources), len(samples))).T
    return replace(samples.of_channels(targets), inputs=np.ascontiguousarray(inputs))


def to_learn_from(
    samples: Samples, targets: Sequence[int], sources: Sequence[int], estimate: Floats
) -> Samples:
    """Do as `driven` does, and mark the rows deep in a gap of a target or of a source."""
    read = [k for k in (*targets, *sources) if k < estimate.shape[1]]
    deep = [ends_of_runs(np.isnan(samples.measured[:, k]), _LONG_GAP) for k in read]
    unknown = np.any([samples.unknown, *deep], axis=0)
    return replace(driven(samples, targets, sources, estimate), unknown=unknown)


@dataclass(frozen=True, eq=False)
class JointDynamics(Dynamics):
    """To estimate all the signals at once would cost the cube of their number.

    So each of the ``parts`` estimates its own, given the last sweep's estimate of its sources.
    """

    network: JointNetwork
    parts: tuple[Dynamics, ...]
    targets: Columns
    sources: Columns
    inputs: int

    @classmethod
    def of_parts(
        cls, parts: tuple[Dynamics, ...], targets: Columns, sources: Columns, inputs: int
    ) -> Self:
        networks: Any = tuple(part.network for part in parts)
        network = JointNetwork(networks, targets, sources, inputs)
        levels = [np.array([p.noise.process, p.noise.measurement, p.scale, p.rest]) for p in parts]
        process, measurement, scale, rest = side_by_side(levels, targets)
        latent = any(part.training is Training.LATENT for part in parts)
        return cls(
            network,
            max((part.scheme for part in parts), key=lambda scheme: scheme.substeps),
            Noise(process, measurement),
            scale,
            rest,
            draws=np.hstack([part.draws for part in parts])[:, network.places],
            training=Training.LATENT if latent else Training.EXACT,
            steps=min(part.steps for part in parts),
            output_noise=0.0,
            screens=any(part.screens for part in parts),
            standardised=True,
            parts=parts,
            targets=targets,
            sources=sources,
            inputs=inputs,
        )

    @property
    def memory(self) -> int:
        return max(part.memory for part in self.parts) + self.needs

    def _swept(
        self, samples: Samples, estimate: Callable[[int, Samples], Floats], sweeps: int
    ) -> Floats:
        states = samples.states
        for _ in range(sweeps):
            states = side_by_side(self._each(samples, states, estimate), self.targets)
        return states

    def _each[Result](
        self, samples: Samples, states: Floats, work: Callable[[int, Samples], Result]
    ) -> list[Result]:
        def of_part(k: int) -> Result:
            return work(k, driven(samples, self.targets[k], self.sources[k], states))

        return thread_map(of_part, range(len(self.parts)))

    def states(self, samples: Samples) -> Floats:
        return self._swept(samples, lambda k, own: self.parts[k].states(own), _SWEEPS)

    def start(self, samples: Samples, rows: Ints, rng: Rng | None = None) -> Start:
        parts, rngs = self.parts, rng.spawn(len(self.parts)) if rng else [None] * len(self.parts)
        states = self._swept(samples, lambda k, own: parts[k].start(own, rows).states, _SWEEPS - 1)
        starts = self._each(samples, states, lambda k, own: parts[k].start(own, rows, rngs[k]))
        shape = len(rows), len(self.draws), rows.shape[1]
        errors = [
            np.zeros((*shape, own.states.shape[1])) if own.errors is None else own.errors
            for own in starts
        ]
        states = side_by_side([own.states for own in starts], self.targets)
        return Start(states, side_by_side(errors, self.targets))
