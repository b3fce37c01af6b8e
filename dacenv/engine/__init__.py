"""Numba kernels. Nothing here allocates, checks its input or knows about Gymnasium."""
