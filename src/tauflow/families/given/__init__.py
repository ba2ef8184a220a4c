"""Families of one: a network or equations that the user gives."""
