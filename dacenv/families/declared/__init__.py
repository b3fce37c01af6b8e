"""Algorithms that declare their parameters, their state and one generation. Users write these.

All share one driver, which calls an algorithm's own code through a pointer. So that code compiles
by itself, in seconds, or stays plain Python.
"""
