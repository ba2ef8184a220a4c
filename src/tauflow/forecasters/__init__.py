"""What a forecaster is, and the one that runs a network."""
