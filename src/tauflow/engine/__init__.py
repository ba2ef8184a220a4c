"""Taps, fields and the one stepper, with its tangent and adjoint."""
