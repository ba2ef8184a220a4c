"""Forecast by a low-order model of a plant."""

import math
from dataclasses import dataclass

import numpy as np

from tauflow.arrays import Floats, Rng
from tauflow.forecasters.forecaster import Description, Forecaster, Paths
from tauflow.forecasters.innovations import filtered
from tauflow.forecasters.paths import balanced_normal, mirrored
from tauflow.plants.log import Log
from tauflow.plants.output import Output
from tauflow.plants.pair import Pair
from tauflow.plants.plant import Plant
from tauflow.training.likelihood import Noise
from tauflow.training.samples import Samples

KIND = "process model"
_LEAST_MEMORY, _MOST_MEMORY = 200, 100_000
_SLOWEST_FLOW = 10  # The factor by which a dead time that varies may grow.
_ANY_LEVEL = 1e4  # Innovations, within which an integrator's level is expected.


@dataclass(frozen=True, eq=False)
class Process(Forecaster):
    """What came before a history is unknown, so its level and its transients are estimated."""

    plant: Plant

    needs = 1

    @property
    def memory(self) -> int:
        slowness = _SLOWEST_FLOW if self.plant.carriers else 1
        return min(math.ceil(self.plant.settling * slowness) + _LEAST_MEMORY, _MOST_MEMORY)

    def describe(self) -> Description:
        outputs = self.plant.outputs
        noise = np.array([output.noise for output in outputs])
        integrating = any(output.integrates for output in outputs)
        return Description(
            KIND,
            Noise(noise, 0 * noise),
            continuous=True,
            linear=True,
            integrating=integrating,
            smooths=True,
        )

    def expected(self, history: Samples, inputs: Floats) -> Floats:
        return np.array(
            [
                [
                    self._outlook(own, future, k, output.pairs)[0]
                    for k, output in enumerate(self.plant.outputs)
                ]
                for own, future in zip(history.recordings(), inputs, strict=True)
            ]
        ).swapaxes(1, 2)

    def sample(self, history: Samples, inputs: Floats, count: int, rng: Rng) -> Paths:
        (origins, steps, _), outputs = inputs.shape, self.plant.outputs
        mean, (shocks, doubts) = self.expected(history, inputs), rng.spawn(2)
        paths = mirrored(balanced_normal(shocks, (origins, count // 2, steps, len(outputs))))
        for path, own, future in zip(paths, history.recordings(), inputs, strict=True):
            for k, output in enumerate(outputs):
                values = output.noise * filtered(path[..., k].T, *output.disturbance.polynomials).T
                # The draws' second half mirrors the first.
                half = (len(output.values) - 1) // 2
                draws = 2 * min(half, max(count // 8, 1))
                for number in range(draws):
                    pairs = output.drawn(1 + number // 2 + half * (number % 2))
                    centre, ways = self._outlook(own, future, k, pairs)
                    share = values[number::draws]
                    share += centre + doubts.standard_normal((len(share), len(ways))) @ ways
                path[..., k] = values
        return Paths(paths, best=mean)

    def smooth(self, samples: Samples) -> Floats:
        """Take off as much white noise as the disturbance can hold."""
        result, none = np.empty(samples.states.shape), samples.inputs[:0]
        for k, output in enumerate(self.plant.outputs):
            expected, measured = (
                self._outlook(samples, none, k, output.pairs, 0)[0],
                samples.aligned()[:, k],
            )
            above, below = output.disturbance.polynomials
            floor = np.abs(np.fft.rfft(above, 256) / np.fft.rfft(below, 256)).min() ** 2
            surprises = np.nan_to_num(measured - expected)
            result[:, k] = (
                expected + surprises - floor * filtered(surprises[::-1], below, above)[::-1]
            )
        return result

    def _outlook(
        self,
        history: Samples,
        future: Floats,
        channel: int,
        pairs: tuple[Pair, ...],
        first: int | None = None,
    ) -> tuple[Floats, Floats]:
        """Return one output's mean, and rows by which normal numbers give the start's doubt.

        They begin after the history or, each from the samples before it, at its row ``first``.
        """
        plant, output = self.plant, self.plant.outputs[channel]
        inputs, rows = (
            np.vstack([history.inputs, future]),
            slice(len(history) if first is None else first, None),
        )
        position, moves = np.arange(len(inputs)), np.ascontiguousarray((inputs - inputs[0]).T)
        left = np.append(history.aligned()[:, channel], np.full(len(future), np.nan))
        known, level = ~np.isnan(left), history.states[0, channel]
        driven = Log(left, known, moves, position, inputs[:1]).responses(pairs).sum(axis=0)
        driven += _at_rest(output, pairs, inputs[0] - plant.usual, level, position)
        starts = _starts(output, pairs, plant.spread, position)
        table = np.vstack([starts, np.where(known, left - driven, 0.0)])
        predictions, variances = output.disturbance.predicted(table, known, position)
        white = ((table - predictions) / (output.noise * np.sqrt(variances)))[:, known]
        # The starts have unit priors. QR keeps the digits that their squares would lose.
        stacked = np.vstack([white.T, np.eye(len(starts), len(table))])
        factor = np.linalg.qr(stacked, mode="r")[: len(starts)]
        ways = np.linalg.solve(factor[:, :-1].T, (starts - predictions[:-1])[:, rows])
        return driven[rows] + predictions[-1, rows] + factor[:, -1] @ ways, ways


def _at_rest(
    output: Output, pairs: tuple[Pair, ...], shift: Floats, first: float, time: np.ndarray
) -> Floats:
    """Return the output if the inputs had always been ``shift`` from their usual values."""
    steady = output.rest + shift @ [
        p.gain * (p.form.integrates == output.integrates) for p in pairs
    ]
    return first + steady * time if output.integrates else np.full(len(time), steady)


def _starts(output: Output, pairs: tuple[Pair, ...], spread: Floats, time: np.ndarray) -> Floats:
    """Return the ways in which a history may have started otherwise, each of its typical size."""
    ones = np.ones(len(time))
    level = (
        [_ANY_LEVEL * output.noise * ones, output.rest_error * time]
        if output.integrates
        else [output.rest_error * ones]
    )
    acting = ((pair, size) for pair, size in zip(pairs, spread, strict=True) if pair.form.gains)
    return np.vstack([*level, *(pair.gain * size * pair.transients(time) for pair, size in acting)])
