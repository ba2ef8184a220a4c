"""Where to start a pair's fit: a grid of lags, each tried at every dead time at once."""

import numpy as np
import scipy

from tauflow.arrays import Floats
from tauflow.plants.disturbance import Disturbance
from tauflow.plants.likelihood import ALIASING, Fit
from tauflow.plants.pair import Form, Pair

_DAMPINGS = {Form.SECOND: (0.15, 0.5, 1.2), Form.INVERSE: (1.1,)}
_RATIO = 2.0  # Between neighbouring lags of the grid.


class Scan:
    """Regresses what the other inputs leave of an output, as whitened by a ``disturbance``."""

    def __init__(self, fit: Fit, k: int, disturbance: Disturbance, longest: int) -> None:
        self._log = log = fit.log
        self._moves, self._disturbance, self._longest = log.moves[k], disturbance, longest
        others = np.delete(log.responses(fit.pairs), k, axis=0)
        table = np.array([np.ones(len(log.output)), log.position, log.centred - others.sum(axis=0)])
        disturbance.whiten(table, log.known, log.position)
        *starts, left = table
        self._hasty = np.arange(longest + 1) > log.repeats[k]
        self._ramps = fit.ramps
        self._variance = fit.solution.spread**2
        self._size = scipy.fft.next_fast_len(len(left) + longest + 1, real=True)
        basis, self._spectra = np.linalg.qr(np.transpose(starts))[0].T, {}
        for drifts in (False, True):
            own = basis[: 1 + drifts]
            self._spectra[drifts] = scipy.fft.rfft([left - own @ left @ own, *own], self._size)

    def best(self, form: Form) -> Pair:
        rows = int(self._log.position.max()) + 1
        lags = 0.7 * _RATIO ** np.arange(np.log(rows) / np.log(_RATIO) if form.timings > 1 else 1)
        pairs = [
            Pair(form, 0.0, lag, d) for lag in lags.tolist() for d in _DAMPINGS.get(form, (1.0,))
        ]
        gains = self._gains(
            np.concatenate([p.columns(self._moves, self._log.position) for p in pairs]), form
        )
        gains -= 2 * ALIASING * self._variance * self._hasty
        shape, dead_time = np.unravel_index(gains.argmax(), gains.shape)
        return pairs[shape]._replace(dead_time=float(dead_time) + 0.1)

    def _gains(self, white: Floats, form: Form) -> Floats:
        """Return the squares that each shape explains at each dead time, once it is ``white``."""
        everywhere, count = np.ones(white.shape[1], dtype=bool), self._longest + 1
        self._disturbance.whiten(white, everywhere, self._log.position)
        spectra = (
            scipy.fft.rfft(white, self._size).conj()
            * self._spectra[self._log.opens_quietly if form.integrates else self._ramps][:, None]
        )
        pulls, *starts = scipy.fft.irfft(spectra, self._size)[..., :count]

        def products(a: slice, b: slice) -> Floats:
            """A delay pushes the last rows out of the record."""
            totals = (white[a] * white[b]).cumsum(axis=1)
            return (
                totals[:, ::-1][:, :count]
                - sum(own[a] * own[b] for own in starts) * self._log.known.mean()
            )

        main, kick = slice(0, None, form.gains), slice(1, None, 2)
        sizes = products(main, main)
        sizes = np.maximum(sizes, 1e-6 * sizes[:, :1] + 1e-300)
        gains = pulls[main] ** 2 / sizes
        if form.gains == 2:
            shared, own = products(main, kick), products(kick, kick)
            left = np.maximum(own - shared**2 / sizes, 1e-6 * own[:, :1] + 1e-300)
            gains += (pulls[kick] - pulls[main] * shared / sizes) ** 2 / left
        return gains
