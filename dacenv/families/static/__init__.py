"""What all families on static problems share: targets, the books of a run, and observations."""
