"""Measure how a language model's internal and verbalized probabilities move together."""
