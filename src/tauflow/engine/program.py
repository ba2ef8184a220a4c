"""Turn a system and a stepping method into the table of operations that advances one sample.

Everything linear (the Runge-Kutta tableau, interpolation between samples, delay kernels, held
inputs) becomes a *read*: a sparse sum of rows of the tape. An operation gathers some reads, passes
them through a field or through nothing, and writes the results to the tape. The kernels therefore
know nothing of methods or delays, and their derivatives are exact for the discrete steps.

The tape starts with scratch rows that every step reuses, followed by one frame for each sample:
states, inputs, signals. A row is ``offset + stride * frame``, with stride 0 for a scratch row.
Frame 0 is the last sample of the history.
"""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.checks import as_count, check_positive
from tauflow.engine.compiling import address_of
from tauflow.engine.simd.calls import ACCUMULATE_SIGNATURE, PASS_SIGNATURE
from tauflow.engine.system import Field, Part, System
from tauflow.engine.taps import AT_SAMPLE, STAGE, Moment, Reading, Source, Tap, stencils
from tauflow.errors import TauflowError

# For each stage: its time in the step, which is also how far it moves along the previous stage's
# rate, and its share of the result.
_TABLEAUS = {
    "euler": ((0.0, 1.0),),
    "rk4": ((0.0, 1 / 6), (0.5, 1 / 3), (0.5, 1 / 3), (1.0, 1 / 6)),
}
CALL_WORK = 30  # For estimates of time: calling a field costs about as much as this many weights.
MAX_SUBSTEPS = 256
MAX_DEPTH = 1_000_000  # Samples of history.

# The columns of Program.operations. EVALUATE is 0 where there is no field. The reads from
# FIRST_READ are the TAPS taps, then SLOPES derivatives of taps with respect to delays.
EVALUATE, PULL_BACK, ACCUMULATE, FIRST_WEIGHT, SHAPE, FRAME, SLOPE_FRAME = range(7)
FIRST_READ, TAPS, SLOPES, OUTPUTS, OUT_OFFSET, OUT_STRIDE = range(7, 13)
OPERATION = 13  # The number of columns, as are READ and ENTRY.
# The columns of Program.reads, and of Program.entries.
FIRST_ENTRY, END_ENTRY, SLOPE_TAP, SLOPE_DELAY = range(4)
READ = 4
OFFSET, STRIDE = range(2)
ENTRY = 2

_NO_FIELD = [0] * FIRST_READ  # The leading columns of an operation that only sums.

Row = tuple[int, int]  # Offset and stride.


class Term(NamedTuple):
    """A row of the tape, times ``scale``, times the weight at a ``place`` among the stencils."""

    row: Row
    scale: float = 1.0
    place: int = 0  # The first weight is 1.


Read = list[Term]


@dataclass(frozen=True)
class Scheme:
    """How to step: ``substeps`` steps of ``method`` for each sample of length ``dt``."""

    dt: float = 1.0
    method: str = "rk4"
    substeps: int = 1

    def __post_init__(self) -> None:
        check_positive(self.dt, "dt")
        if self.method not in tuple(_TABLEAUS):
            raise TauflowError(f"method must be 'euler' or 'rk4', not {self.method!r}.")
        as_count(self.substeps, "substeps", 1, MAX_SUBSTEPS)


class Program(NamedTuple):
    """The operations of one sample. Those from ``first_emitter`` on also run over the history."""

    operations: Ints
    reads: Ints
    entries: Ints
    coefficients: Floats
    shapes: Ints
    first_emitter: int
    width: int  # Rows of the tape in a frame.
    scratch: int  # Rows of the tape before the frames.
    depth: int  # Frames before frame 0.
    frame_size: int  # Packs that the fields need for one sample.


def column_of(system: System, source: Source, channel: int) -> int:
    """Return where a quantity stands within a frame of the tape."""
    if source is Source.STATE:
        return channel
    return system.states + system.inputs * (source is Source.SIGNAL) + channel


def addresses_of(field: Field) -> tuple[int, int, int]:
    """Compile a field, and return where its evaluate, pull_back and accumulate lie."""
    return _addresses(field.evaluate, field.pull_back, field.accumulate)


@functools.cache  # Signatures are slow to hash, and learning a delay builds a program at each step.
def _addresses(
    evaluate: Callable, pull_back: Callable, accumulate: Callable
) -> tuple[int, int, int]:
    return (
        address_of(evaluate, PASS_SIGNATURE),
        address_of(pull_back, PASS_SIGNATURE),
        address_of(accumulate, ACCUMULATE_SIGNATURE),
    )


class _Builder:
    """Collects one sample's operations. Until `finish`, rows are relative to the new frame."""

    def __init__(self, system: System, scheme: Scheme, learn_delays: bool) -> None:
        self.system, self.scheme, self.learn_delays = system, scheme, learn_delays
        self.signals = len(system.signals)
        self.width = system.states + system.inputs + self.signals
        self.operations: list[list[int]] = []
        self.reads: list[list[int]] = []
        self.entries: Read = []
        self.shapes: list[int] = []
        self.scratch = self.frame_size = 0
        self.weights = [1.0]
        self.places: dict[tuple[Source, Reading, Moment], int] = {}

        new_state = (0, self.width)
        out = self._reserve(system.states) if system.kicked else new_state
        if system.discrete:
            self._apply_each(system.parts, AT_SAMPLE, 1, {}, out)
        else:
            self._integrate(out)
        if system.kicked:
            kick = (system.inputs, self.width)
            sums = [
                [Term(_below(row, i)) for row in ([kick] if i in system.clamped else [out, kick])]
                for i in range(system.states)
            ]
            self._add_operation(_NO_FIELD, sums, [], system.states, new_state)
        self.first_emitter = len(self.operations)
        first_signal = (column_of(system, Source.SIGNAL, 0), self.width)
        self._apply_each(system.emitters, AT_SAMPLE, 0, {}, first_signal)

    def _integrate(self, out: Row) -> None:
        states, substeps = self.system.states, self.scheme.substeps
        step = self.scheme.dt / substeps
        start: Row = (-self.width, self.width)
        for substep in range(substeps):
            result = [[Term(_below(start, i))] for i in range(states)]
            rate = start
            for time, share in _TABLEAUS[self.scheme.method]:
                moment = Moment((substep + time) / substeps, substep / substeps, 1 / substeps)
                state = [Term(start), Term(rate, time * step)] if time else [Term(start)]
                stage = {Source.STATE: state}
                if moment.time:
                    signals = self._reserve(self.signals)
                    stage[Source.SIGNAL] = [Term(signals)]
                    self._apply_each(self.system.emitters, moment, 1, stage, signals)
                rate = self._reserve(states)
                self._apply_each(self.system.parts, moment, 1, stage, rate)
                for i, read in enumerate(result):
                    read.append(Term(_below(rate, i), share * step))
            start = out if substep == substeps - 1 else self._reserve(states)
            self._add_operation(_NO_FIELD, result, [], states, start)

    def _reserve(self, count: int) -> Row:
        self.scratch += count
        return (self.scratch - count, 0)

    def _apply_each(
        self,
        parts: tuple[Part, ...],
        moment: Moment,
        newest: int,
        stage: dict[Source, Read],
        out: Row,
    ) -> None:
        for part in parts:
            self._apply(part, moment, newest, stage, out)
            out = _below(out, part.outputs)

    def _apply(
        self, part: Part, moment: Moment, newest: int, stage: dict[Source, Read], out: Row
    ) -> None:
        """Add a call of a field, whose newest stored sample is ``newest`` frames back."""
        taps, slopes = [], []
        for number, tap in enumerate(part.taps):
            value, *derivatives = self._resolve(tap, moment, newest, stage)
            taps.append(value)
            if self.learn_delays:
                pairs = zip(derivatives, tap.reading.parameters, strict=True)
                slopes += [(read, number, delay) for read, delay in pairs]
        slope_frame = self.frame_size + part.frame_size
        places = part.first_weight, len(self.shapes), self.frame_size, slope_frame
        head = [*addresses_of(part.field), *places]
        self.shapes += [len(taps), part.outputs, *part.shape]
        self.frame_size = slope_frame + len(slopes)
        self._add_operation(head, taps, slopes, part.outputs, out)

    def _resolve(
        self, tap: Tap, moment: Moment, newest: int, stage: dict[Source, Read]
    ) -> list[Read]:
        values = self.system.delays_of(tap.reading)
        column = column_of(self.system, tap.source, tap.channel)
        own = stencils(tap.source, tap.reading, values, self.scheme.dt, moment)
        first = self.places.setdefault((tap.source, tap.reading, moment), len(self.weights))
        if first == len(self.weights):
            self.weights += [weight for stencil in own for weight in stencil.values()]
        reads, places = [], itertools.count(first)
        for stencil in own:
            read: Read = []
            for age, place in zip(stencil, places, strict=False):
                if age == STAGE:
                    terms = stage[tap.source]
                    read += [Term(_below(t.row, tap.channel), t.scale, place) for t in terms]
                elif age + newest >= 0:
                    row = column - (age + newest) * self.width, self.width
                    read.append(Term(row, 1.0, place))
                else:
                    raise TauflowError("An emitter cannot read the future of an input.")
            reads.append(read)
        return reads

    def _add_operation(
        self,
        head: list[int],
        taps: list[Read],
        slopes: list[tuple[Read, int, int]],
        outputs: int,
        out: Row,
    ) -> None:
        self.operations.append([*head, len(self.reads), len(taps), len(slopes), outputs, *out])
        for read, tap, delay in [(read, 0, 0) for read in taps] + slopes:
            self.reads.append([len(self.entries), len(self.entries) + len(read), tap, delay])
            self.entries += read

    def finish(self) -> Built:
        operations = np.array(self.operations, dtype=np.int64)
        entries, scales, places = map(np.array, zip(*self.entries, strict=True))
        weights = np.array(self.weights)
        moving = entries[:, STRIDE] > 0
        split = len(entries)
        if self.signals:
            split = self.reads[operations[self.first_emitter, FIRST_READ]][FIRST_ENTRY]
        rows = [entries[moving, OFFSET], entries[split:, OFFSET]]
        # A replayed signal reaches further back by what its own emitter reads.
        reach = [-int(offsets.min(initial=0) // self.width) for offsets in rows]
        depth = max(reach[0] - 1, 0) + reach[1] * self.system.longest_chain
        if depth > MAX_DEPTH:
            raise TauflowError(
                f"A delay spans {depth} samples, over the limit of {MAX_DEPTH}. Check that the "
                "delays and dt are in the same unit."
            )
        rows = [np.unique(offsets) for offsets in rows]
        origin = self.scratch + depth * self.width
        entries[moving, OFFSET] += origin
        operations[operations[:, OUT_STRIDE] > 0, OUT_OFFSET] += origin
        program = Program(
            operations,
            np.array(self.reads, dtype=np.int64),
            entries,
            scales * weights[places],
            np.array(self.shapes, dtype=np.int64),
            self.first_emitter,
            self.width,
            self.scratch,
            depth,
            self.frame_size,
        )
        delayed = {key: first for key, first in self.places.items() if key[1].parameters}
        return Built(self.system, self.scheme.dt, program, rows, weights, scales, places, delayed)


class Built(NamedTuple):
    """A program, the frame-relative rows that a step and the emitters read, and its `Term`s."""

    system: System
    dt: float
    program: Program
    rows: list[Ints]
    weights: Floats
    scales: Floats
    places: Ints
    delayed: dict[tuple[Source, Reading, Moment], int]

    def retimed(self, system: System) -> Program | None:
        """Return the program for other delays, if they read the same samples."""
        weights = self.weights.copy()
        for (source, reading, moment), first in self.delayed.items():
            old, new = (
                stencils(source, reading, each.delays_of(reading), self.dt, moment)
                for each in (self.system, system)
            )
            if [*map(list, old)] != [*map(list, new)]:
                return None
            values = [weight for stencil in new for weight in stencil.values()]
            weights[first : first + len(values)] = values
        return self.program._replace(coefficients=self.scales * weights[self.places])


@functools.lru_cache(maxsize=128)
def built(system: System, scheme: Scheme, learn_delays: bool) -> Built:
    return _Builder(system, scheme, learn_delays).finish()


def _below(row: Row, count: int) -> Row:
    return (row[0] + count, row[1])
