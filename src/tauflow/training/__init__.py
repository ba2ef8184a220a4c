"""Costs and optimisers."""
