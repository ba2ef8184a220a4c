"""Evidence for delays in a series."""
