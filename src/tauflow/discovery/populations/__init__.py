"""Delays in short, noisy series of abundances."""
