"""Attention in a token tree: each node sees its ancestors, as it would in its own prompt.

One mask over a whole tree would cost the square of its size. Instead the nodes are cut into small
blocks. Consecutive nodes lie on the same few branches, so a block has about as many ancestors as
one prompt has tokens, and it attends to those alone.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from probcoupling.models.kernels import spelled_out_attention
from probcoupling.readouts.token_tree import Growth, Ints

Memory = dict[torch.nn.Module, tuple[Tensor, Tensor]]
"""For each attention layer, the keys and values of the tree's nodes: (node, head, channel)."""


@dataclass(frozen=True, eq=False)
class MaskRule:
    """Which earlier positions a layer attends to: all, a sliding window or a chunk."""

    sees: Callable[[int, int, Tensor, Tensor], Tensor]
    """Takes a batch, a head, the positions of queries and those of keys, as in transformers."""

    def __getitem__(self, parts: tuple[slice, ...]) -> "MaskRule":
        """Gemma 4 cuts a mask to the positions that it needs, which here are all of them."""
        if any(part.start or part.stop is not None for part in parts):
            raise NotImplementedError("it cuts its attention mask")
        return self


def upload(array: np.ndarray, device: torch.device) -> Tensor:
    """Copy `array` to `device` without waiting for the work that is queued there."""
    tensor = torch.from_numpy(array)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


class TreeAttention:
    """The attention of every layer in one forward pass, over the new nodes `span` of `growth`."""

    def __init__(self, growth: Growth, span: slice, block: int, memory: Memory) -> None:
        self._growth, self._memory, self._block = growth, memory, block
        self._first, self._stop = growth.start + span.start, growth.start + span.stop
        self._plans: dict[tuple, list[tuple[Tensor, Tensor, Tensor, Tensor]]] = {}
        count = len(self)
        # The last block is filled up with repeats of its last node.
        self._rows = np.minimum(np.arange(count + -count % block), count - 1).reshape(-1, block)
        starts_branch = np.diff(growth.owners[span], prepend=-1) != 0
        used = growth.owners[span][starts_branch]
        self._owners = (np.cumsum(starts_branch) - 1)[self._rows]
        self._paths = np.full((len(used), max(len(growth.paths[i]) for i in used)), -2)
        for row, index in zip(self._paths, used, strict=True):
            row[: len(growth.paths[index])] = growth.paths[index]
        self._groups = self._group_blocks()
        self.positions = max(count, int(growth.depths.max()) + 1)
        """How many positions a `MaskRule` must know."""

    def __len__(self) -> int:
        return self._stop - self._first

    def _group_blocks(self) -> list[tuple[Ints, Ints]]:
        """Blocks with about as many ancestors as each other, and those ancestors padded with -1."""
        groups = defaultdict(list)
        for index, (rows, owners) in enumerate(zip(self._rows, self._owners, strict=True)):
            on_paths = np.zeros(len(self._growth.depths) + 2, bool)  # padding lands in the last two
            on_paths[self._paths[owners[0] : owners[-1] + 1]] = True
            ancestors = np.flatnonzero(on_paths[: self._first + rows[-1] + 1])
            step = max(self._block, 1 << max(len(ancestors).bit_length() - 4, 0))
            padded = np.full(len(ancestors) + -len(ancestors) % step, -1)
            padded[: len(ancestors)] = ancestors
            groups[len(padded)].append((index, padded))
        return [
            (np.array([index for index, _ in group]), np.stack([keys for _, keys in group]))
            for group in groups.values()
        ]

    def _plan(
        self, device: torch.device, dtype: torch.dtype, rule: MaskRule, repeats: int
    ) -> list[tuple[Tensor, Tensor, Tensor, Tensor]]:
        """For each group: its blocks, their rows, their ancestors and the mask between the two."""
        paths, depths = upload(self._paths, device), upload(self._growth.depths, device)
        plan = []
        for group, ancestors in self._groups:
            arrays = (group, self._rows[group], self._owners[group], ancestors)
            blocks, rows, owners, keys = (upload(array, device) for array in arrays)
            queries, key_depths = rows[:, :, None] + self._first, depths[keys][:, None]
            on_path = paths[owners[:, :, None], key_depths.clamp(max=paths.shape[1] - 1)]
            visible = (on_path == keys[:, None]) & (keys[:, None] <= queries)
            visible &= rule.sees(0, 0, depths[queries], key_depths)
            mask = torch.full_like(visible, -torch.inf, dtype=dtype).masked_fill_(visible, 0)
            mask = mask[:, None, :, None].expand(-1, -1, -1, repeats, -1).flatten(2, 3)
            plan.append((blocks, rows.flatten(), keys.clamp(min=0).flatten(), mask))
        return plan

    def _remember(
        self, layer: torch.nn.Module, key: Tensor, value: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Add this pass's keys and values to the layer's, and return those."""
        size, kept = len(self._growth.depths), self._memory.get(layer)
        if kept is None or len(kept[0]) < size:
            keys, values = (new.new_empty(size, *new.shape[1:]) for new in (key, value))
            if kept is not None:
                keys[: len(kept[0])], values[: len(kept[1])] = kept
            kept = self._memory[layer] = keys, values
        kept[0][self._first : self._stop], kept[1][self._first : self._stop] = key, value
        return kept

    def __call__(
        self,
        layer: torch.nn.Module,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        rule: MaskRule,
        *,
        scaling: float | None = None,
        softcap: float | None = None,
        s_aux: Tensor | None = None,
        **_: Any,
    ) -> Tensor:
        """(1, head, node, channel) in and (1, node, head, channel) out, as transformers has it."""
        query, key, value = (states[0].transpose(0, 1) for states in (query, key, value))
        count, heads, width = query.shape
        key_heads = key.shape[1]
        keys, values = self._remember(layer, key, value)
        setting = (query.device, query.dtype, rule, heads // key_heads)
        if setting not in self._plans:
            self._plans[setting] = self._plan(*setting)
        # Query heads that share a key head become extra rows, so keys are not repeated per head.
        shape = (self._block, key_heads, heads // key_heads)
        output = query.new_empty(len(self._rows), *shape, value.shape[-1])
        sinks = None if s_aux is None else s_aux.view(key_heads, -1).repeat(1, self._block)
        for blocks, rows, ancestors, mask in self._plans[setting]:
            q = query.index_select(0, rows).view(-1, *shape, width).transpose(1, 2).flatten(2, 3)
            k, v = (
                kept.index_select(0, ancestors).unflatten(0, (len(q), -1)).transpose(1, 2)
                for kept in (keys, values)
            )
            attended = _attend(q, k, v, mask, scaling or width**-0.5, softcap, sinks)
            output.index_copy_(0, blocks, attended.unflatten(2, (self._block, -1)).transpose(1, 2))
        return output.view(1, -1, heads, value.shape[-1])[:, :count]


def _attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor,
    scale: float,
    softcap: float | None,
    sinks: Tensor | None,
) -> Tensor:
    if softcap is None and sinks is None:
        return scaled_dot_product_attention(q, k, v, mask, scale=scale)
    return spelled_out_attention((q @ k.mT).float().mul_(scale), mask, v, softcap, sinks)
