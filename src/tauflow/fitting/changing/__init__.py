"""Fitted models of systems that switch among regimes or drift."""
