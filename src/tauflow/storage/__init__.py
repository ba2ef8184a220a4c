"""The model file: its schema, its checks, and the migration of older versions."""
