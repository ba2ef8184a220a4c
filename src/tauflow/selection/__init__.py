"""Validate candidates of any family, weigh them, and calibrate their bands."""
