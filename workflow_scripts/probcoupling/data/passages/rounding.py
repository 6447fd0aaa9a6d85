"""Rounding a share of a count at random, without bias."""

import numpy as np


def round_at_random(numerator: int, denominator: int, rng: np.random.Generator) -> int:
    """Exact where the fraction is whole; otherwise up with the probability of its remainder."""
    return (numerator + int(rng.integers(denominator))) // denominator
