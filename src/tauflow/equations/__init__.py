"""Users' own equations: from text, through a graph of operations, to a field for the engine."""
