"""Plain models of the algorithms, which share no code with the engine."""
