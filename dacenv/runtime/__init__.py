"""What runs any family: tasks and their parts, batches, whole runs, threads and the GPU."""
