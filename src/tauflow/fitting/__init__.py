"""`fit`, and the ways from recordings to a model that it chooses among."""
