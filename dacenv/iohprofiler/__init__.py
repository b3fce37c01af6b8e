"""IOHprofiler data: reading other algorithms' runs, and writing ours."""
