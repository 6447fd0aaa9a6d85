"""Transformers trained from scratch on a synthetic vocabulary (section 5)."""
