"""One thin entry point per rule."""
