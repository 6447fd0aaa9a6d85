"""Random bits that are a function of a key and a position, computed on the device.

A generator with state would tie a run to its device, to the other runs of its stack, and to where
it was last resumed. SplitMix64 (Steele, Lea and Flood, 2014) can jump to any position, and is a
dozen integer operations.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from probcoupling.streams import stream_seed

# The algorithm's constants as signed integers, since torch has no arithmetic on uint64.
GAMMA = 0x9E3779B97F4A7C15 - 2**64
MULTIPLIERS = (0xBF58476D1CE4E5B9 - 2**64, 0x94D049BB133111EB - 2**64)


class Draws:
    """`count` random 64-bit words per step, from one stream for each seed."""

    def __init__(self, seeds: Sequence[int], purpose: str, count: int, device: torch.device):
        keys = [[stream_seed(seed, "scratch", purpose)] for seed in seeds]
        self.keys = torch.tensor(keys, device=device)
        self.offsets = torch.arange(1, count + 1, device=device) * GAMMA

    def at(self, step: Tensor) -> Tensor:
        """The words of a step, as int64 of shape (seeds, count)."""
        words = (self.keys + step * self.offsets[-1]) + self.offsets
        words = _fold(words, 30).mul_(MULTIPLIERS[0])
        words = _fold(words, 27).mul_(MULTIPLIERS[1])
        return _fold(words, 31)


def _fold(words: Tensor, shift: int) -> Tensor:
    """`words ^ (words >> shift)` with an unsigned shift."""
    return (words >> shift).bitwise_and_((1 << (64 - shift)) - 1).bitwise_xor_(words)
