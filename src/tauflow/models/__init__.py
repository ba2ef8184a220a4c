"""The models: one file for each field."""
