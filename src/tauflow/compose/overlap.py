"""Find where one series copies another, even if it was rounded, rescaled or corrected in places.

Taken for new data, such a copy would let members forecast it from their memory of the original.
"""

import numpy as np

from tauflow.arrays import Floats

LEAST_OVERLAP = 6
_CANDIDATES = 4  # By each of two measures.
_STRETCH = 12  # Rows that are compared together.
_ALIKE = 0.4  # Of the root distance from the neighbours' mean. Independent noise gives 1.07.
_WRITTEN = 0.002  # Of the spread. Writing exact data to a file may change them as such noise would.
_COPIED = 1 / 3  # Of the stretches. A row left out or put in shifts the others.


def offset(kept: Floats, new: Floats, noise: Floats | float) -> int | None:
    """Return the row of ``kept``, perhaps a negative one, at which ``new`` starts.

    A copy differs by far less than the ``noise``, which a chaotic system's near returns do not.
    """
    centre, spread = np.nanmean(kept, axis=0), np.nanstd(kept, axis=0) + 1e-300
    old, own = (((values - centre) / spread).sum(axis=1) for values in (kept, new))
    least = max(float(np.linalg.norm(noise / spread)), _WRITTEN)
    found = ((_copied(old, own, k, least), k) for k in _candidates(old, own))
    rows, first = max(found, default=(0, 0))
    return first if rows else None


def _candidates(old: Floats, new: Floats) -> set[int]:
    """Return the offsets where the two are nearest, and where they most often turn alike."""
    size = 1 << (len(old) + len(new)).bit_length()

    def spectra(values: Floats) -> list[np.ndarray]:
        # The clip keeps a wild value's rounding errors from drowning the others.
        x, turns = np.clip(values, -30, 30), np.sign(np.diff(values, prepend=np.nan))
        return [np.fft.rfft(np.nan_to_num(each), size) for each in (x * 0 + 1, x, x * x, turns)]

    first, second = spectra(old), spectra(new)
    count, total, squares, cross, others, turns = (
        np.fft.irfft(first[j] * second[k].conj())
        for j, k in ((0, 0), (1, 0), (2, 0), (1, 1), (0, 2), (3, 3))
    )
    variation = squares - total**2 / np.maximum(count, 1)
    places = np.flatnonzero((count > LEAST_OVERLAP - 0.5) & (variation > 1e-6))
    distance = np.abs(squares - 2 * cross + others)[places] / variation[places]
    measures = distance, -turns[places] / np.sqrt(count[places])
    if len(places) > _CANDIDATES:
        places = places[np.argpartition(measures, _CANDIDATES)[:, :_CANDIDATES].ravel()]
    return set(np.where(places < len(old), places, places - size).tolist())


def _copied(old: Floats, new: Floats, first: int, noise: float) -> float:
    """Return how many rows are copies at this offset, or 0 if too few of the overlap are."""
    old, new = old[max(first, 0) : first + len(new)], new[max(-first, 0) : len(old) - first]
    known = ~np.isnan(old + new)
    old, new = old[known], new[known]
    starts = np.arange(max(len(old) // _STRETCH, 1)) * _STRETCH
    around = np.pad(old, 1, "reflect")
    rough = np.add.reduceat(np.abs(old - (around[2:] + around[:-2]) / 2) ** 0.5, starts)
    rough = np.minimum(rough, np.diff(starts, append=len(old)) * noise**0.5)
    versions, best = [new], 0.0
    if len(starts) > 2 and new.std():
        versions.append(old.mean() + (new - new.mean()) * old.std() / new.std())
    for values in versions:
        apart = np.add.reduceat(np.abs(old - values) ** 0.5, starts)
        best = max(best, float(np.mean((apart < _ALIKE * rough)[(apart > 0) | (rough > 0)])))
    return best * len(old) * (best >= _COPIED)
