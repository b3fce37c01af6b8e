"""Measures, statistics, plots and reports. Nothing here runs an algorithm."""
