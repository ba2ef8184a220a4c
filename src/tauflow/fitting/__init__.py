"""Choosing, training, forecasting with and storing a model."""
