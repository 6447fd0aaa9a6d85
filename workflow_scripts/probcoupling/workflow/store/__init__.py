"""What decides that a job runs, and what keeps its work."""
