"""Infer when a system switched or how it drifted, from one-step predictions."""
