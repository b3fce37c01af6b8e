"""Running evaluations, from one controller to whole studies; storing and exporting results."""
