"""Records, and reading them from files, tables and arrays."""
