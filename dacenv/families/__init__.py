"""The families of algorithms. Each module here is found by itself."""
