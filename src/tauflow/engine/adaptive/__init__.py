"""Integration to a tolerance, over the same fields as the fixed-step engine."""
