"""The three sweeps over one block of windows: forward, adjoint and tangent.

Each runs a program (see `tauflow.engine.program`) over ``schedule``, the frames to compute in
order. Frames up to 0 are history, where only the emitters run. Indices are unchecked:
`tauflow.engine.stepper` sizes every buffer.
"""

from tauflow.arrays import Ints
from tauflow.engine import program as p
from tauflow.engine.compiling import inlined, routine
from tauflow.engine.program import Program
from tauflow.engine.simd.calls import call, split_frame
from tauflow.engine.simd.dense import clear, copy
from tauflow.engine.simd.packs import Pack, splat
from tauflow.engine.simd.spans import Span, numbers

# The weights' adjoint is summed over this many frames at once: in registers, while the frames
# are still in the cache.
_BATCH = 10

Tables = tuple[Span, Span, Span]


@inlined
def _tables(program: Program) -> Tables:
    return numbers(program.reads), numbers(program.entries), numbers(program.coefficients)


@inlined
def _gather(tables: Tables, read: int, time: int, tape: Span) -> Pack:
    reads, entries, coefficients = tables
    total = splat(0.0)
    for entry in range(reads[read * p.READ + p.FIRST_ENTRY], reads[read * p.READ + p.END_ENTRY]):
        total += coefficients[entry] * tape[_row(entries, entry, time)]
    return total


@inlined
def _row(entries: Span, entry: int, time: int) -> int:
    return entries[entry * p.ENTRY + p.OFFSET] + entries[entry * p.ENTRY + p.STRIDE] * time


@inlined
def _out_row(operation: Span, time: int) -> int:
    return operation[p.OUT_OFFSET] + operation[p.OUT_STRIDE] * time


@inlined
def _field_arguments(
    operation: Span, shapes: Span, weights: Span, frames: Span
) -> tuple[Span, Span, Span]:
    shape, frame = shapes[operation[p.SHAPE] :], frames[operation[p.FRAME] :]
    return shape, weights[operation[p.FIRST_WEIGHT] :], frame


@inlined
def _execute(
    operation: Span,
    tables: Tables,
    shapes: Span,
    weights: Span,
    time: int,
    tape: Span,
    frames: Span,
) -> None:
    first, taps, out = operation[p.FIRST_READ], operation[p.TAPS], tape[_out_row(operation, time) :]
    arguments = _field_arguments(operation, shapes, weights, frames)
    target = arguments[2] if operation[p.EVALUATE] else out
    for tap in range(taps):
        target[tap] = _gather(tables, first + tap, time, tape)
    for slope in range(operation[p.SLOPES]):
        frames[operation[p.SLOPE_FRAME] + slope] = _gather(tables, first + taps + slope, time, tape)
    if operation[p.EVALUATE]:
        call(operation[p.EVALUATE], arguments)
        copy(target[taps:], operation[p.OUTPUTS], out)


@routine
def forward(
    program: Program, schedule: Ints, weights: Span, tape: Span, frames: Span, stride: int
) -> None:
    """Fill the tape. With ``stride = frame_size`` the frames are kept for `adjoint`."""
    tables, shapes, times = _tables(program), numbers(program.shapes), numbers(schedule)
    operations, count = numbers(program.operations), len(program.operations)
    for slot in range(len(schedule)):
        time, frame = times[slot], frames[slot * stride :]
        for number in range(0 if time > 0 else program.first_emitter, count):
            _execute(operations[number * p.OPERATION :], tables, shapes, weights, time, tape, frame)


@routine
def adjoint(
    program: Program,
    schedule: Ints,
    weights: Span,
    frames: Span,
    tape_bar: Span,
    gradient: Span,
    delay_gradient: Span,
) -> None:
    """Carry ``tape_bar`` back to the history (TDRL), adding each lane's gradient as it goes.

    Every row that `forward` wrote is left at zero in ``tape_bar``.
    """
    (reads, entries, coefficients), shapes = _tables(program), numbers(program.shapes)
    operations, count = numbers(program.operations), len(program.operations)
    times, slots, stride = numbers(schedule), len(schedule), program.frame_size
    for slot in range(slots - 1, -1, -1):
        time, frame = times[slot], frames[slot * stride :]
        first_number = 0 if time > 0 else program.first_emitter
        for number in range(count - 1, first_number - 1, -1):
            operation = operations[number * p.OPERATION :]
            first, taps = operation[p.FIRST_READ], operation[p.TAPS]
            written = taps_bar = tape_bar[_out_row(operation, time) :]
            if operation[p.EVALUATE]:
                arguments = _field_arguments(operation, shapes, weights, frame)
                _, _, taps_bar, out_bar, _ = split_frame(arguments[0], arguments[2])
                copy(written, operation[p.OUTPUTS], out_bar)
                call(operation[p.PULL_BACK], arguments)
            for tap in range(taps):
                read, bar = reads[(first + tap) * p.READ :], taps_bar[tap]
                for entry in range(read[p.FIRST_ENTRY], read[p.END_ENTRY]):
                    tape_bar[_row(entries, entry, time)] += coefficients[entry] * bar
            for slope in range(operation[p.SLOPES]):
                read = reads[(first + taps + slope) * p.READ :]
                value = frame[operation[p.SLOPE_FRAME] + slope]
                delay_gradient[read[p.SLOPE_DELAY]] += value * taps_bar[read[p.SLOPE_TAP]]
            clear(written, operation[p.OUTPUTS])
        # Steps are numbered from 1, so a batch of them never reaches into the history.
        if time <= 0 or time % _BATCH == 1:
            batch = min(_BATCH, slots - slot) if time > 0 else 1
            for number in range(first_number, count):
                operation = operations[number * p.OPERATION :]
                if operation[p.EVALUATE]:
                    arguments = _field_arguments(operation, shapes, weights, frame)
                    own = gradient[operation[p.FIRST_WEIGHT] :]
                    call(operation[p.ACCUMULATE], (*arguments, batch, stride, own))


@routine
def tangent(
    program: Program,
    schedule: Ints,
    weights: Span,
    tape: Span,
    frames: Span,
    tangents: Span,
    directions: int,
    first_delay: int,
    live: Span,
    spare: Span,
) -> None:
    """Fill the tape, and ``tangents[row * directions + direction]`` beside it (RTRL).

    The first ``first_delay`` directions are the weights, and the delays follow if the program
    learns them. Directions beyond those only carry what the history was seeded with. Only the rows
    marked in ``live`` have tangents. ``spare`` holds those of one operation's taps.
    """
    tables, shapes, times = _tables(program), numbers(program.shapes), numbers(schedule)
    operations, count = numbers(program.operations), len(program.operations)
    reads, entries, _ = tables
    for slot in range(len(schedule)):
        time = times[slot]
        for number in range(0 if time > 0 else program.first_emitter, count):
            operation = operations[number * p.OPERATION :]
            _execute(operation, tables, shapes, weights, time, tape, frames)
            first, taps = operation[p.FIRST_READ], operation[p.TAPS]
            out = tangents[_out_row(operation, time) * directions :]
            target = spare if operation[p.EVALUATE] else out
            for tap in range(taps):
                read, own = reads[(first + tap) * p.READ :], target[tap * directions :]
                if _is_gathered(operation, read, entries, time, live):
                    clear(own, directions)
                    _add_read(splat(1.0), read, tables, time, live, tangents, directions, own)
            for slope in range(operation[p.SLOPES]):
                read = reads[(first + taps + slope) * p.READ :]
                at = read[p.SLOPE_TAP] * directions + first_delay + read[p.SLOPE_DELAY]
                target[at] += frames[operation[p.SLOPE_FRAME] + slope]
            arguments = _field_arguments(operation, shapes, weights, frames)
            # Pulling back each output in turn gives the field's Jacobian, a row at a time.
            for output in range(operation[p.OUTPUTS] if operation[p.EVALUATE] else 0):
                taps_bar = _pulled_back(operation, arguments, output)
                row = out[output * directions :]
                clear(row, directions)
                for tap in range(taps):
                    read, slope_of_tap = reads[(first + tap) * p.READ :], taps_bar[tap]
                    if _is_gathered(operation, read, entries, time, live):
                        _add_scaled(slope_of_tap, spare[tap * directions :], directions, row)
                    else:
                        _add_read(slope_of_tap, read, tables, time, live, tangents, directions, row)
                if first_delay:
                    own = row[operation[p.FIRST_WEIGHT] :]
                    call(operation[p.ACCUMULATE], (*arguments, 1, 1, own))


@inlined
def _is_gathered(operation: Span, read: Span, entries: Span, time: int, live: Span) -> bool:
    """Say whether a tap's tangent is added up once, or its rows are read for each output."""
    if operation[p.SLOPES] or not operation[p.EVALUATE]:
        return True
    count = 0
    for entry in range(read[p.FIRST_ENTRY], read[p.END_ENTRY]):
        count += live[_row(entries, entry, time)]
    return count > 1 and operation[p.OUTPUTS] > 1


@inlined
def _add_read(
    scale: Pack,
    read: Span,
    tables: Tables,
    time: int,
    live: Span,
    tangents: Span,
    directions: int,
    out: Span,
) -> None:
    _, entries, coefficients = tables
    for entry in range(read[p.FIRST_ENTRY], read[p.END_ENTRY]):
        row = _row(entries, entry, time)
        if live[row]:
            _add_scaled(scale * coefficients[entry], tangents[row * directions :], directions, out)


@inlined
def _pulled_back(operation: Span, arguments: tuple[Span, Span, Span], output: int) -> Span:
    _, _, taps_bar, out_bar, _ = split_frame(arguments[0], arguments[2])
    clear(out_bar, operation[p.OUTPUTS])
    out_bar[output] = 1.0
    call(operation[p.PULL_BACK], arguments)
    return taps_bar


@inlined
def _add_scaled(scale: Pack, source: Span, count: int, out: Span) -> None:
    for i in range(count):
        out[i] += scale * source[i]
