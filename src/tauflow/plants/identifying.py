"""From samples to a `Plant`, or to the reason why they cannot tell it."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tauflow.arrays import Floats
from tauflow.display import listed
from tauflow.errors import DataError
from tauflow.parallel import parallel_map
from tauflow.plants.doubts import gain_change
from tauflow.plants.log import Log
from tauflow.plants.loops import answering, is_stirred, obedient
from tauflow.plants.output import Output
from tauflow.plants.plant import Plant
from tauflow.plants.residuals import FAITHFUL, NEARLY_ALL
from tauflow.plants.search import SEARCHED_ROWS, Choice, choose
from tauflow.training.samples import Samples

MAX_INPUTS, MAX_OUTPUTS = 12, 24
_WORTH_PROCESSES = 20_000  # Searched rows times pairs.
_FEWEST_STAIRS = 5  # A level, a gain, a lag and a dead time would fit any four.
_APART = 1e-8  # The least share of the inputs' variance in any direction.


class Request(NamedTuple):
    """``names`` are those of the outputs and then the inputs. ``longest`` is in samples."""

    names: Sequence[str]
    longest: float
    hold_inputs: bool = True
    seed: int = 0
    before: Floats | None = None  # Shape (recordings, inputs), with NaN for a first row's value.
    setpoints: Floats | None = None  # Shape (loops, rows).


class Findings(NamedTuple):
    """Each output's model, and the inputs that answer it. Some of those ``obey`` it exactly."""

    choices: list[Choice]
    loops: list[list[int]]
    obey: bool

    @classmethod
    def of(cls, samples: Samples, request: Request) -> Findings:
        logs = [Log.of(samples, k, request.before) for k in range(samples.states.shape[1])]
        _check(logs[0], request.names[len(logs) :], len(logs))
        logs = [_resolved(log, name) for log, name in zip(logs, request.names, strict=False)]
        large = min(len(samples), SEARCHED_ROWS) * len(logs) * len(logs[0].moves) > _WORTH_PROCESSES
        choices = parallel_map(
            functools.partial(choose, longest=request.longest), logs, processes=large
        )
        setpoints = np.empty((0, len(samples))) if request.setpoints is None else request.setpoints
        loops, obey = [], False
        for fit, flaw, _ in choices:
            # A wrong model's errors tell of the inputs' future even without a controller.
            sure, likely = (
                (obedient(fit.log), answering(fit, setpoints)) if flaw < FAITHFUL else ([], [])
            )
            stated = [0] * (len(setpoints) == len(logs) == len(fit.timed) == 1)
            loops.append(sorted({*sure, *likely, *stated}))
            obey |= bool(sure)
        return cls(choices, loops, obey)

    def unstirred(self) -> list[int]:
        """List the outputs in loops that do not show their plant."""
        each = enumerate(zip(self.choices, self.loops, strict=True))
        return [k for k, (choice, own) in each if own and not is_stirred(choice.fit, own)]

    def check_loops(self, names: Sequence[str]) -> None:
        for k in self.unstirred():
            inputs = listed([repr(names[len(self.choices) + j]) for j in self.loops[k]])
            other = " If no controller sets it, it acts within one sample: use fit."
            raise DataError(
                f"{inputs} does little but answer {names[k]!r}, as in a control loop that holds "
                "its set point, so this log tells of the controller and not of the plant. "
                "Record a few steps of the set point, or of the input with the controller in "
                "manual, each several times the usual swing and held until the output settles."
                + other
                * (not self.obey)
            )

    def doubts(self, names: Sequence[str]) -> tuple[str, ...]:
        """Name the gains that changed, and the outputs that drift or that no form describes."""
        inputs, each = names[len(self.choices) :], zip(self.choices, names, strict=False)
        return tuple(note for choice, name in each for note in _notes(choice, name, inputs))

    def plant(self, samples: Samples, request: Request) -> Plant:
        log = self.choices[0].fit.log
        levels = np.hstack([log.inputs, log.before.T])
        usual, spread = samples.inputs.mean(axis=0), (levels - levels[:, :1]).std(axis=1)
        outputs = tuple(Output.of(choice, usual, request.seed) for choice in self.choices)
        loops = tuple(sorted({k for own in self.loops for k in own}))
        return Plant(outputs, usual, spread, request.hold_inputs, loops)

    def on(self, samples: Samples, before: Floats | None) -> Findings:
        """Fit the same forms to other samples of as many recordings."""
        fits = (
            replace(c.fit, log=Log.of(samples, k, before).dithered())
            for k, c in enumerate(self.choices)
        )
        choices = [Choice(fit.refined()) for fit in fits]
        return self._replace(choices=choices)


def tied(moves: Floats) -> Floats:
    """Return the directions in which some inputs never moved apart, as rows of unit length.

    ``moves`` has a row for each, in units of its own spread.
    """
    values, vectors = np.linalg.eigh(moves @ moves.T / moves.shape[1])
    return vectors.T[values < _APART]


def _notes(choice: Choice, name: str, inputs: Sequence[str]) -> Iterator[str]:
    fit, ramp = choice.fit, choice.fit.ramp
    for k, source in enumerate(inputs):
        if change := gain_change(fit, k):
            yield (
                f"The gain from {source!r} to {name!r} is {change.later / change.earlier:.2g} "
                f"times as great after sample {change.row} as before. The figures are an average, "
                "so fit the later samples alone for the plant as it is now."
            )
    if ramp.any():
        yield (
            f"{name!r} drifts by {ramp[np.abs(ramp).argmax()]:.2g} over the log, whatever the "
            "inputs do. The figures allow for that."
        )
    if choice.flaw > FAITHFUL and fit.explained < NEARLY_ALL:
        yield (
            f"The errors in {name!r} are more than noise, so no form is quite right, and the "
            f"standard errors are too small. The free run gives {max(fit.explained, 0):.1%} of the "
            "variance. Try fit too."
        )


def _resolved(log: Log, name: str) -> Log:
    """Return the log as it is to be fitted, unless its sensor is too coarse for the test."""
    dithered, stairs = log.dithered(), int(np.count_nonzero(np.diff(log.output[log.known])))
    if dithered.resolution and stairs < _FEWEST_STAIRS:
        raise DataError(
            f"The reading of {name!r} changes only {stairs} time{'s' * (stairs > 1)}, in steps of "
            f"{dithered.resolution:.3g}, which cannot tell a lag from a dead time. Record a larger "
            "step or more digits, or leave that signal out."
        )
    return dithered


def _check(log: Log, names: Sequence[str], outputs: int) -> None:
    if len(names) > MAX_INPUTS or outputs > MAX_OUTPUTS:
        raise DataError(
            f"There are {len(names)} inputs and {outputs} outputs, over the limits of {MAX_INPUTS} "
            f"and {MAX_OUTPUTS}. Choose columns."
        )
    if not len(moved := np.flatnonzero(log.moves.any(axis=1))):
        raise DataError(
            f"{listed([*map(repr, names)])} never moved, so nothing tells of the plant. If the "
            "record opens with a step, say what came before: inputs_before=, or --inputs-before."
        )
    moves = log.moves[moved]
    for direction in tied(moves / np.sqrt((moves**2).mean(axis=1, keepdims=True))):
        together = listed([repr(names[k]) for k in moved[np.abs(direction) > 1e-3]])
        raise DataError(
            f"{together} always moved together, so their effects cannot be told apart. Leave one "
            "out, or record a step of each alone."
        )
