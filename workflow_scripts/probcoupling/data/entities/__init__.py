"""Fictional people and their targets (section B.3.1)."""
