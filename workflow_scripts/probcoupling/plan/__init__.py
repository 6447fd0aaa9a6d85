"""From settings to jobs and their specs. Nothing here imports torch."""
