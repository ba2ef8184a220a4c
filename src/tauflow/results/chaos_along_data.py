"""A fitted model's exponents along its own data, for when its long runs do not settle them."""

import math
from dataclasses import replace

import numpy as np

from tauflow.analysis.along_data import BLOCKS, growth_along
from tauflow.analysis.spectrum import Spectrum
from tauflow.arrays import Floats
from tauflow.compose.member import Member
from tauflow.compose.mixture import Mixture
from tauflow.parallel import parallel_map
from tauflow.training.samples import Samples

_FEWEST_ROWS, _MOST_ROWS, _MOST_SLOPES = 200, 3000, 5_000_000
_DRAWS = 4
_FOLLOWED = 4  # Directions, since the first may be an embedding's own.
_DETERMINED = 0.25  # The members' largest scatter, as a share of the first exponent.
_AGREEMENT = 0.9  # The share of the members and their draws that must find errors to grow.
_NOTE = (
    "The networks' long runs disagree or leave the data, so these exponents follow the measured "
    "trajectory. Only those that the data determine are given."
)
_UNSETTLED = (
    "Along the measured trajectory errors grow, but the networks agree neither on how fast nor on "
    "the long run. Closely spaced samples without noise cause that: try every second or third."
)


def chaos_along_data(mixture: Mixture, recent: Samples, n: int, dt: float) -> Spectrum | None:
    """Return the exponents, if errors clearly grow. The verdict says whether their rate is known.

    An embedding has more directions than the system. In those the members disagree.
    """
    known = mixture.archive.samples if mixture.archive else recent
    samples = max(known.recordings(), key=len)[-_MOST_ROWS:]
    members = [m for m in mixture.members if m.dynamical and not m.description.linear]
    if not members or len(samples) < _FEWEST_ROWS + max(m.forecaster.needs for m in members):
        return None
    if any(_slopes_a_row(member) * len(samples) > _MOST_SLOPES for member in members):
        return None
    each = parallel_map(lambda member: _growth(member, samples, _FOLLOWED), members)
    count = min(own.shape[2] for own in each)
    growth = np.array([own[..., :count] for own in each]) / dt  # By member, draw and block.
    shares, values = np.array([member.share for member in members]), growth.mean(axis=2)
    by_block = np.average(growth[:, 0], axis=0, weights=shares)
    votes = np.repeat(shares, values.shape[1])

    def median(each: Floats) -> Floats:
        return np.quantile(each.reshape(-1, count), 0.5, 0, method="inverted_cdf", weights=votes)

    exponents = median(values)
    scatter = 1.48 * median(np.abs(values - exponents))  # As a normal law's standard deviation.
    errors = np.sqrt(scatter**2 + by_block.var(axis=0, ddof=1) / BLOCKS)
    growing = np.average((values[..., 0] > 0).mean(axis=1), weights=shares)
    if not (exponents[0] > 2 * errors[0] and growing >= _AGREEMENT):
        return None
    clear = (scatter < _DETERMINED * exponents) & (exponents > 2 * errors)
    first, unknown, duration = int(clear.argmax()), math.nan, len(samples) * dt
    # Below the first, only a flow's zero can be told from what an embedding adds.
    zero = np.abs(exponents) < np.minimum(2 * errors, _DETERMINED * exponents[first])
    kept = [first, *np.flatnonzero(zero & (np.arange(count) > first))[: min(n - 1, 1)]]
    found = Spectrum(exponents[kept], errors[kept], unknown, unknown, duration, dt, notes=(_NOTE,))
    if clear.any():
        return replace(found, verdict="chaotic")
    none = np.full(1, np.nan)
    return replace(found, exponents=none, errors=none, notes=(_UNSETTLED,), verdict="cannot tell")


def _slopes_a_row(member: Member) -> int:
    step = member.dynamics.setting.stepper(member.network.weights)
    return step.system.states * (len(step.load_times) + step.parameters)


def _growth(member: Member, samples: Samples, n: int) -> Floats:
    dynamics, weights, own = member.dynamics, member.network.weights, member.view.of(samples)
    series = np.hstack([dynamics.states(own), own.inputs])
    return growth_along(
        dynamics.setting.stepper(weights), weights, dynamics.draws[:_DRAWS], series, n
    )
