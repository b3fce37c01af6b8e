"""Gymnasium environments: tasks say what is fixed, a batch holds the runs, and shells wrap it."""
