"""A trie over token sequences, in which a prefix that several of them share exists once."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]


@dataclass(frozen=True)
class Growth:
    """What one call of `TokenTree.add` added. Nodes are numbered so that ancestors come first."""

    start: int
    """The number of the first new node."""
    tokens: Ints
    """The token at each new node."""
    owners: Ints
    """For each new node, the index of a sequence that passes through it."""
    paths: list[Ints]
    """For each sequence, its nodes from the root."""
    depths: Ints
    """For every node of the tree, old or new, its position in its sequences."""


class TokenTree:
    """Kept as sorted sequences: the one that shares most with a newcomer is a neighbour of it."""

    def __init__(self) -> None:
        self._keys: list[bytes] = []
        self._branches: list[tuple[Ints, Ints]] = []
        self._depths: Ints = np.empty(0, np.int64)

    def __len__(self) -> int:
        return len(self._depths)

    def add(self, sequences: Sequence[Ints], first_reads: Sequence[int]) -> Growth:
        """Add `sequences`, such that each one's nodes are new from position `first_reads[i]` on.

        Only the outputs of new nodes can be read, so an old node that is needed is added again.
        """
        start = size = len(self)
        keys = [sequence.tobytes() for sequence in sequences]
        paths = list(sequences)
        tokens, owners, depths = [], [], [self._depths]
        for index in sorted(range(len(keys)), key=keys.__getitem__):
            sequence = sequences[index]
            place = bisect(self._keys, keys[index])
            shared = self._longest_shared_path(sequence, place)
            if len(shared) > first_reads[index] and shared[first_reads[index]] < start:
                shared = shared[: first_reads[index]]
            fresh = len(sequence) - len(shared)
            paths[index] = np.concatenate([shared, np.arange(size, size + fresh)])
            tokens.append(sequence[len(shared) :])
            owners.append(np.full(fresh, index))
            depths.append(np.arange(len(shared), len(sequence)))
            size += fresh
            self._keys.insert(place, keys[index])
            self._branches.insert(place, (sequence, paths[index]))
        self._depths = np.concatenate(depths)
        return Growth(start, np.concatenate(tokens), np.concatenate(owners), paths, self._depths)

    def _longest_shared_path(self, sequence: Ints, place: int) -> Ints:
        neighbours = self._branches[max(place - 1, 0) : place + 1]
        shared = (path[: common_length(sequence, other)] for other, path in neighbours)
        return max(shared, key=len, default=np.empty(0, np.int64))


def common_length(one: Ints, other: Ints) -> int:
    """How many tokens two sequences that are not empty share at their start."""
    length = min(len(one), len(other))
    differs = one[:length] != other[:length]
    first = int(differs.argmax())
    return first if differs[first] else length
