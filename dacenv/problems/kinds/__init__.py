"""The kinds of problem. Each module here is found by itself."""
