"""Low-order models of plants: a gain, lags and a dead time for each input and output."""
