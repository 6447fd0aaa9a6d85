"""A batch of passages as one row of tokens, with nothing computed twice or for nothing.

A passage's last token is only ever predicted, so it is no input. Passages that start alike share
the tokens of that start. Attention alone sees a grid with a row for each passage, which keeps
passages apart and costs the square of a passage, not of the pack.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from probcoupling.training.passages import Passage

NO_TARGET = -1


class Pack(NamedTuple):
    tokens: torch.Tensor
    """[token] The model's input."""
    positions: torch.Tensor
    """[token] Each token's position in its passages."""
    slots: torch.Tensor
    """[token] A place in the flattened grid that holds the token."""
    grid: torch.Tensor
    """[passage, position] Which token stands there; past a passage's end, any token."""
    targets: torch.Tensor
    """[passage, position] The id that comes next, or `NO_TARGET` past a passage's end."""
    total: torch.Tensor
    """The number of targets that the loss is averaged over, in this pack and its siblings."""

    def to(self, device: torch.device) -> "Pack":
        return Pack(*(part.to(device, non_blocking=True) for part in self))


def count_targets(passages: Sequence[Passage]) -> int:
    return sum(len(passage) - 1 for passage in passages)


def deal(batch: Sequence[Passage], limit: int, processes: int) -> list[Sequence[Passage]]:
    """`batch` in the fewest hands of at most `limit` tokens, as many for each process.

    A hand may be empty, and a passage above the limit gets a hand to itself.
    """
    longest_first = sorted(batch, key=len, reverse=True)
    count = processes
    while True:
        hands: list[Sequence[Passage]] = [longest_first[i::count] for i in range(count)]
        if all(len(hand) <= 1 or count_targets(hand) <= limit for hand in hands):
            return hands
        count += processes


def pack(passages: Sequence[Passage], total: int) -> Pack:
    shape = (max(len(passages), 1), max((len(passage) - 1 for passage in passages), default=1))
    grid = np.zeros(shape, dtype=np.int64)
    targets = np.full(shape, NO_TARGET, dtype=np.int64)
    known: dict[tuple[int, int], int] = {}
    entries: list[tuple[int, int, int]] = []
    for row, passage in enumerate(passages):
        path, last = [], -1
        for position, token in enumerate(passage[:-1]):
            last = known.setdefault((last, token), len(entries))
            if last == len(entries):
                entries.append((token, position, row * shape[1] + position))
            path.append(last)
        grid[row, : len(path)] = path
        targets[row, : len(path)] = passage[1:]
    tokens, positions, slots = np.array(entries or [(0, 0, 0)], dtype=np.int64).T.copy()
    parts = (tokens, positions, slots, grid, targets, np.array(total))
    return Pack(*map(torch.from_numpy, parts))


def padded(packs: Sequence[Pack]) -> list[Pack]:
    """The same packs at one size, out of so few sizes that each can have its own CUDA graph."""
    length = _round_up(max(len(one.tokens) for one in packs))
    rows = max(one.grid.shape[0] for one in packs)
    width = _round_up(max(one.grid.shape[1] for one in packs))

    def grow(part: torch.Tensor, shape: tuple[int, ...], value: int = 0) -> np.ndarray:
        grown = np.full(shape, value, dtype=np.int64)
        grown[tuple(map(slice, part.shape))] = part.numpy()
        return grown

    def pad(one: Pack) -> Pack:
        row, position = np.divmod(grow(one.slots, (length,)), one.grid.shape[1])
        targets = grow(one.targets, (rows, width), NO_TARGET)
        # Spare places point all over the row, or their zero gradients would queue for one address.
        spare = np.arange(rows * width).reshape(rows, width) % length
        grid = np.where(targets == NO_TARGET, spare, grow(one.grid, (rows, width)))
        tokens, positions = grow(one.tokens, (length,)), grow(one.positions, (length,))
        parts = (tokens, positions, row * width + position, grid, targets, one.total.numpy())
        return Pack(*map(torch.from_numpy, parts))

    return [pad(one) for one in packs]


def _round_up(size: int) -> int:
    """Up to a multiple of 32, and from 512 on to one of eight sizes per doubling."""
    unit = max(32, 1 << max(size.bit_length() - 4, 0))
    return -(-size // unit) * unit
