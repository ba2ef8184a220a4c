"""Forecasters of forecasters."""
