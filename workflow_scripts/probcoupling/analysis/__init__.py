"""Prompt rows to item readouts, statistics and tables."""
