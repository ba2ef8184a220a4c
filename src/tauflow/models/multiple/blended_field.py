"""A field that runs another with weights that change in time: ``shares @ weights of the modes``.

A field takes one set of weights for all its lanes, but here each lane has its own. So the inner
field is called once for each distinct set, and only the lanes that own that set are kept.
"""

from tauflow.engine.compiling import inlined, routine
from tauflow.engine.program import addresses_of
from tauflow.engine.simd import dense
from tauflow.engine.simd.calls import call, split_frame
from tauflow.engine.simd.elementary import if_equal
from tauflow.engine.simd.packs import LANES
from tauflow.engine.simd.spans import Span, lanes
from tauflow.engine.system import Field, Part
from tauflow.engine.taps import Tap

# The entries of the shape. The inner field's own shape starts at _INNER.
_MODES, _SIZE, _FIRST_WEIGHT, _EVALUATE, _PULL_BACK, _ACCUMULATE, _INNER = range(2, 9)


def blended(part: Part, shares: tuple[Tap, ...], size: int) -> Part:
    """Wrap a part of a model with ``size`` weights, in a system that starts with each mode's."""
    own_shape = len(shares), size, part.first_weight, *addresses_of(part.field)
    inner_shape = len(part.taps), part.outputs, *part.shape
    # As `_split_memo` lays it out. The blend is plain numbers, and the rest are packs.
    memo = 2 * size + 1 + (size // LANES + 1) + part.frame_size
    return Part(_FIELD, shares + part.taps, part.outputs, own_shape + inner_shape, memo)


@inlined
def _split_memo(shape: Span, frame: Span) -> tuple[Span, Span, Span, Span, Span]:
    """Return the blend's adjoint, one call's version of it, the leaders, the blend and a frame."""
    memo, size = split_frame(shape, frame)[4], shape[_SIZE]
    blend = memo[2 * size + 1 :]
    return memo, memo[size:], memo[2 * size :], lanes(blend), blend[size // LANES + 1 :]


@routine
def _find_leaders(shares: Span, modes: int, leaders: Span) -> None:
    """Give each lane the number of the first lane with the same shares."""
    for lane in range(LANES - 1, -1, -1):
        first = if_equal(shares[0], lanes(shares)[lane], 1.0, 0.0)
        for mode in range(1, modes):
            first = if_equal(shares[mode], lanes(shares)[mode * LANES + lane], first, 0.0)
        leaders[0] = if_equal(first, 1.0, lane, leaders[0])
        lanes(leaders)[lane] = lane  # A NaN equals nothing, but its lane must still be run.


@routine
def _run_lane(shape: Span, weights: Span, frame: Span, lane: int) -> tuple[Span, Span, Span]:
    """Evaluate the inner field with one lane's weights, and return its arguments."""
    _, _, _, blend, inner = _split_memo(shape, frame)
    modes, size = shape[_MODES], shape[_SIZE]
    dense.clear(blend, size)
    for mode in range(modes):
        share = lanes(frame)[mode * LANES + lane]
        for i in range(size):
            blend[i] += share * weights[mode * size + i]
    dense.copy(frame[modes:], shape[_INNER], inner)
    arguments = shape[_INNER:], blend[shape[_FIRST_WEIGHT] :], inner
    call(shape[_EVALUATE], arguments)
    return arguments


@inlined
def _keep(source: Span, count: int, leaders: Span, lane: int, out: Span) -> None:
    for i in range(count):
        out[i] = if_equal(leaders[0], lane, source[i], out[i])


def _evaluate(shape: Span, weights: Span, frame: Span) -> None:
    _, _, leaders, _, inner = _split_memo(shape, frame)
    _find_leaders(frame, shape[_MODES], leaders)
    for lane in range(LANES):
        if lanes(leaders)[lane] == lane:
            _run_lane(shape, weights, frame, lane)
            _keep(inner[shape[_INNER] :], shape[1], leaders, lane, frame[shape[0] :])


def _pull_back(shape: Span, weights: Span, frame: Span) -> None:
    modes, size = shape[_MODES], shape[_SIZE]
    _, _, taps_bar, out_bar, _ = split_frame(shape, frame)
    blend_bar, gradient, leaders, _, inner = _split_memo(shape, frame)
    _, _, inner_taps_bar, inner_out_bar, _ = split_frame(shape[_INNER:], inner)
    for lane in range(LANES):
        if lanes(leaders)[lane] == lane:
            arguments = _run_lane(shape, weights, frame, lane)
            dense.copy(out_bar, shape[1], inner_out_bar)
            call(shape[_PULL_BACK], arguments)
            dense.clear(gradient, size)
            call(shape[_ACCUMULATE], (*arguments, 1, 1, gradient[shape[_FIRST_WEIGHT] :]))
            _keep(inner_taps_bar, shape[_INNER], leaders, lane, taps_bar[modes:])
            _keep(gradient, size, leaders, lane, blend_bar)
    dense.clear(taps_bar, modes)
    dense.add_product(weights, modes, size, blend_bar, taps_bar)


def _accumulate(
    shape: Span, weights: Span, frames: Span, batch: int, stride: int, gradient: Span
) -> None:
    blend_bar = _split_memo(shape, frames)[0]
    dense.add_outer_sums(frames, shape[_MODES], blend_bar, shape[_SIZE], batch, stride, gradient)


_FIELD = Field(_evaluate, _pull_back, _accumulate)
