"""Who drives whom: one sparse regression for each signal, on the past of all the columns."""
