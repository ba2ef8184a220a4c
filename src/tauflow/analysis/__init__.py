"""What a model does: spectra, prediction errors, equilibria and bifurcations."""
