"""The same tasks in other libraries."""
