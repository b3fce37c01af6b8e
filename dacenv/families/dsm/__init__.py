"""Trackers on Dynamic Substring Matching."""
