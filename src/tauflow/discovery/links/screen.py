"""Find the few columns and lags that are worth trying, by cross-correlations with all of them."""

import numpy as np
import scipy

from tauflow.arrays import Floats

SCREENED = 4  # The functions of each column that are screened.
_WHITENING_LAGS = 3
_MEMORY = 100  # Lags of autocorrelation, beyond which no noise model reaches.
_ALL = slice(None)


class Screen:
    """Correlates series with the first functions of every column, at lags up to ``longest``."""

    def __init__(self, table: np.ndarray, longest: int) -> None:
        table, rows = table[:, :SCREENED], table.shape[2]
        self._lags = longest + 1 + _WHITENING_LAGS
        reach = self._lags - 1
        self._size = scipy.fft.next_fast_len(min(4 * reach, rows + reach), real=True)
        self._block = self._size - reach
        self._blocks = -(-rows // self._block)
        # Each block of a series meets its own rows of a column, and those before them.
        padded = np.pad(table, ((0, 0), (0, 0), (reach, self._blocks * self._block - rows)))
        windows = np.lib.stride_tricks.sliding_window_view(padded, self._size, 2)
        spectra = scipy.fft.rfft(windows[:, :, :: self._block])
        self._spectra = np.ascontiguousarray(spectra.transpose(1, 3, 2, 0))
        size = scipy.fft.next_fast_len(rows + _MEMORY, real=True)
        power = np.abs(scipy.fft.rfft(table, size)) ** 2
        self._correlation = scipy.fft.irfft(power, size)[..., :_MEMORY].astype(float) / rows
        lags = np.arange(_WHITENING_LAGS + 1)
        toeplitz = self._correlation[:, 0, np.abs(lags - lags[:, None])] + 1e-6 * np.eye(len(lags))
        self._whitening = np.linalg.inv(toeplitz)[:, 0]

    def products(self, series: Floats, functions: slice, columns: slice = _ALL) -> np.ndarray:
        """Return shape ``(functions, series, columns, lags)``, with a few lags to spare."""
        padded = np.zeros((len(series), self._blocks * self._block), np.float32)
        padded[:, : series.shape[1]] = series
        own = scipy.fft.rfft(padded.reshape(len(series), self._blocks, -1), self._size).conj()
        summed = (
            np.ascontiguousarray(own.transpose(2, 0, 1)) @ self._spectra[functions, ..., columns]
        )
        by_lag = scipy.fft.irfft(summed.transpose(0, 2, 3, 1), self._size)
        return by_lag[..., self._lags - 1 :: -1]

    def squares(
        self, series: Floats, fading: float, columns: slice = _ALL
    ) -> tuple[Floats, Floats]:
        """Return roughly the squares that lines and curves explain, shape ``(columns, lags)``.

        Their past is summed with this ``fading``, and ``series`` is what that sum is weighed by.
        """
        products = self.products(series[None], _ALL, columns)[:, 0]
        decay = 2 * fading ** np.arange(_MEMORY)
        decay[0] = 1
        sizes = (
            np.maximum(self._correlation[columns] @ decay, 1e-3).T / (1 - fading**2) * len(series)
        )
        squares = products[..., :-_WHITENING_LAGS] ** 2 / sizes[..., None].astype(np.float32)
        # A target's own past holds the slow part of a source, so what is new in it may tell more.
        windows = np.lib.stride_tricks.sliding_window_view(products[0], _WHITENING_LAGS + 1, 1)
        new = np.einsum("clk,ck->cl", windows, self._whitening[columns]) ** 2 * (1 - fading**2)
        new /= self._whitening[columns, :1] * len(series)
        return np.maximum(squares[0], new), squares.sum(axis=0)


def peaks(merits: Floats, count: int) -> list[tuple[int, int]]:
    """Return the columns and lags of the highest peaks along the lags."""
    tops = merits.copy()
    tops[:, 1:][merits[:, 1:] <= merits[:, :-1]] = -np.inf
    tops[:, :-1][merits[:, :-1] < merits[:, 1:]] = -np.inf
    flat = tops.ravel()
    best = np.argpartition(-flat, min(count, len(flat) - 1))[:count]
    return [divmod(k, merits.shape[1]) for k in best.tolist() if flat[k] > -np.inf]
