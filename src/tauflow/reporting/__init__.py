"""The HTML report on a fitted model."""
