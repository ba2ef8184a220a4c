"""The errors of a fit, from the curvature of its likelihood."""

import numpy as np

from tauflow.arrays import Floats
from tauflow.plants.likelihood import Fit, with_gains
from tauflow.plants.pair import Pair

_NUDGE = 1e-5
_VAGUE = 2.0  # The most that a logarithm, or a disturbance's parameter, is in doubt.


class Posterior:
    """Laplace's approximation. ``root`` turns normal numbers into the timings and the weights."""

    def __init__(self, fit: Fit) -> None:
        self._fit, self._inputs, best = fit, range(len(fit.timed)), fit.solution
        self._vector = vector = fit.vector(self._inputs)
        inflation = fit.log.count / max(fit.log.count - fit.size, 1)
        self.noise = max(best.spread * inflation**0.5, 1e-9 * float(fit.log.centred.std()), 1e-150)
        variance = best.errors @ best.errors / fit.log.count * inflation + 1e-300
        moved = [
            fit.at(vector + step, self._inputs).solution for step in _NUDGE * np.eye(len(vector))
        ]
        slopes = (
            np.reshape([own.errors - best.errors for own in moved], (-1, len(best.errors))) / _NUDGE
        )
        follow = (
            np.reshape([own.weights - best.weights for own in moved], (-1, len(best.weights)))
            / _NUDGE
        )
        # A dead time that nothing else pins down is known to about the lag.
        vague = [_VAGUE] * fit.disturbance.size
        for pair in fit.timed:
            vague += [2 + pair.dead_time + pair.lag, _VAGUE, _VAGUE][: pair.form.timings]
        timings = _root(slopes @ slopes.T / variance + np.diag(np.array(vague) ** -2.0))
        weights = self.noise * _root(best.gram)
        self.root = np.block([[timings, timings @ follow], [0 * weights @ follow.T, weights]])

    @property
    def room(self) -> float:
        """The log volume that is left to all but the disturbance's parameters."""
        own = self.root[:, self._fit.disturbance.size :]
        return float(np.log(np.abs(np.linalg.qr(own, mode="r").diagonal()) + 1e-300).sum())

    def pairs(self, normal: Floats) -> tuple[Pair, ...]:
        timings, weights = np.split(normal @ self.root, [len(self._vector)])
        timed = self._fit.at(self._vector + timings, self._inputs).timed
        return with_gains(timed, self._fit.solution.weights + weights)

    def errors(self) -> Floats:
        """Take differences over half a standard error, which span the kink at critical damping."""
        ends = [
            [
                [pair.reported for pair in self.pairs(sign * step)]
                for step in np.eye(len(self.root)) / 2
            ]
            for sign in (-1, 1)
        ]
        errors = np.linalg.norm(np.diff(ends, axis=0)[0], axis=0)
        # A dead time is reflected at zero, where its two differences would cancel.
        sizes = np.array([pair.form.timings for pair in self._fit.timed])
        places = self._fit.disturbance.size + sizes.cumsum() - sizes
        errors[sizes > 0, 2] = np.linalg.norm(self.root[:, places[sizes > 0]], axis=0)
        return np.asarray(errors)


def _root(precision: Floats) -> Floats:
    """Return rows whose Gram matrix is the inverse."""
    scale = np.sqrt(precision.diagonal())
    values, vectors = np.linalg.eigh(precision / np.outer(scale, scale))
    return (vectors / np.sqrt(np.maximum(values, 1e-13))).T / scale
