"""Readouts from sampled replies."""
