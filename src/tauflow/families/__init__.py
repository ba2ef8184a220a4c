"""The kinds of forecaster that `fit` can try, and what they are told of a series."""
