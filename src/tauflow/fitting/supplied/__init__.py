"""Fitting the equations or the network that a user supplies."""
