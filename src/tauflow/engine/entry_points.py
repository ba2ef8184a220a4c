"""The compiled entry points. Each takes its windows through the sweeps, a block at a time.

Results have the windows on their last axis, padded to whole blocks. Indices are unchecked:
`tauflow.engine.stepper` sizes and checks every argument.
"""

from typing import NamedTuple

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.engine.compiling import inlined, kernel, routine
from tauflow.engine.program import Program
from tauflow.engine.simd.dense import clear
from tauflow.engine.simd.packs import LANES, lane_sum, splat, zero_where_nan
from tauflow.engine.simd.spans import Span, numbers, packs
from tauflow.engine.sweeps import adjoint, forward, tangent


class Route(NamedTuple):
    """What a run of a given length loads, computes and returns."""

    schedule: Ints  # The frames to compute.
    loaded_rows: Ints  # The tape rows that come from the series,
    loaded_offsets: Ints  # and where they are in the flat series, from the window's start.
    observed_rows: Ints  # The tape rows returned, by step and then by channel.


@routine
def _load(route: Route, series: Floats, starts: Ints, block: int, tape: Floats) -> None:
    rows, offsets = numbers(route.loaded_rows), numbers(route.loaded_offsets)
    lanes, source, out = numbers(starts)[block * LANES :], numbers(series), numbers(tape)
    for lane in range(LANES):
        for i in range(len(route.loaded_rows)):
            out[rows[i] * LANES + lane] = source[lanes[lane] * series.shape[1] + offsets[i]]


@inlined
def _store(source: Span, rows: Ints, block: int, blocks: int, out: Span) -> None:
    picked = numbers(rows)
    for i in range(len(rows)):
        out[i * blocks + block] = source[picked[i]]


@inlined
def _clear_rows(rows: Ints, out: Span) -> None:
    picked = numbers(rows)
    for i in range(len(rows)):
        out[picked[i]] = 0.0


@kernel
def run(
    program: Program,
    route: Route,
    weights: Floats,
    series: Floats,
    starts: Ints,
    tape: Floats,
    frames: Floats,
    out: Floats,
) -> None:
    blocks = len(starts) // LANES
    for block in range(blocks):
        _load(route, series, starts, block, tape)
        forward(program, route.schedule, numbers(weights), packs(tape), packs(frames), np.int64(0))
        _store(packs(tape), route.observed_rows, block, blocks, packs(out))


@kernel
def squared_error(
    program: Program,
    route: Route,
    weights: Floats,
    series: Floats,
    starts: Ints,
    targets: Floats,
    tape: Floats,
    tape_bar: Floats,
    frames: Floats,
    lane_gradient: Floats,
    history_gradient: Floats,
    gradient: Floats,
) -> float:
    """Return half the sum of squares against ``targets``, which lie block by block."""
    blocks, rows, count = len(starts) // LANES, numbers(route.observed_rows), len(gradient)
    values, bars, sums = packs(tape), packs(tape_bar), packs(lane_gradient)
    clear(sums, count)
    total = splat(0.0)
    for block in range(blocks):
        _load(route, series, starts, block, tape)
        forward(
            program, route.schedule, numbers(weights), values, packs(frames), program.frame_size
        )
        wanted = packs(targets)[block * len(route.observed_rows) :]
        for i in range(len(route.observed_rows)):
            residual = zero_where_nan(values[rows[i]] - wanted[i], wanted[i])
            bars[rows[i]] = residual
            total += residual * residual
        delay_sums = sums[len(weights) :]
        adjoint(program, route.schedule, numbers(weights), packs(frames), bars, sums, delay_sums)
        if history_gradient.size:
            _store(bars, route.loaded_rows, block, blocks, packs(history_gradient))
        _clear_rows(route.loaded_rows, bars)
    for i in range(count):
        gradient[i] = lane_sum(sums[i])
    return lane_sum(total) / 2


@kernel
def linearise(
    program: Program,
    route: Route,
    weights: Floats,
    series: Floats,
    starts: Ints,
    nudges: Floats,
    tape: Floats,
    tape_bar: Floats,
    frames: Floats,
    lane_gradient: Floats,
    out: Floats,
    by_parameter: Floats,
    by_history: Floats,
) -> None:
    """Differentiate each observed value of each window with one adjoint sweep.

    ``nudges`` is empty, or is added to the history: a different one for each observed value.
    """
    blocks, count, loads = len(starts) // LANES, by_parameter.shape[1], len(route.loaded_rows)
    values, bars, sums = packs(tape), packs(tape_bar), packs(lane_gradient)
    schedule, kept = route.schedule, packs(frames)
    for block in range(blocks):
        for i, row in enumerate(route.observed_rows):
            if i == 0 or nudges.size:
                _load(route, series, starts, block, tape)
                for j in range(loads if nudges.size else 0):
                    values[route.loaded_rows[j]] += packs(nudges)[(i * loads + j) * blocks + block]
                forward(program, schedule, numbers(weights), values, kept, program.frame_size)
            packs(out)[i * blocks + block] = values[row]
            clear(sums, count)
            bars[row] = 1.0
            adjoint(program, schedule, numbers(weights), kept, bars, sums, sums[len(weights) :])
            for j in range(count):
                packs(by_parameter)[(i * count + j) * blocks + block] = sums[j]
            _store(bars, route.loaded_rows, block, blocks, packs(by_history)[i * loads * blocks :])
            _clear_rows(route.loaded_rows, bars)


@kernel
def sensitivities(
    program: Program,
    route: Route,
    weights: Floats,
    series: Floats,
    starts: Ints,
    seeds: Floats,
    first_delay: int,
    live: Ints,
    tape: Floats,
    frames: Floats,
    tangents: Floats,
    spare: Floats,
    out: Floats,
    out_tangents: Floats,
) -> None:
    """Carry tangents forward. ``seeds`` is empty, or gives them on the loaded rows."""
    blocks, directions = len(starts) // LANES, len(out_tangents)
    loaded, observed = numbers(route.loaded_rows), numbers(route.observed_rows)
    loads, observations = len(route.loaded_rows), len(route.observed_rows)
    carried, given, results = packs(tangents), packs(seeds), packs(out_tangents)
    for block in range(blocks):
        _load(route, series, starts, block, tape)
        for direction in range(len(seeds)):
            for i in range(loads):
                seed = given[(direction * loads + i) * blocks + block]
                carried[loaded[i] * directions + direction] = seed
        tangent(
            program,
            route.schedule,
            numbers(weights),
            packs(tape),
            packs(frames),
            carried,
            directions,
            first_delay,
            numbers(live),
            packs(spare),
        )
        _store(packs(tape), route.observed_rows, block, blocks, packs(out))
        for direction in range(directions):
            for i in range(observations):
                value = carried[observed[i] * directions + direction]
                results[(direction * observations + i) * blocks + block] = value
