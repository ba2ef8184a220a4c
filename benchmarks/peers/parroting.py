"""Context parroting: find the past that is most like the present, and repeat what followed it."""

import numpy as np

_MOTIF = 10


def forecasts(series, seed):
    """It has no band, so both edges are its mean."""
    means = []
    for origin in series.origins:
        motifs = np.lib.stride_tricks.sliding_window_view(series.y[:origin], _MOTIF)
        # The last motifs overlap the present one, which they resemble only by being smooth.
        distances = ((motifs[:-_MOTIF] - motifs[-1]) ** 2).sum(axis=1)
        means.append(np.resize(series.y[distances.argmin() + _MOTIF : origin], series.horizon))
    return np.array([means] * 3)
