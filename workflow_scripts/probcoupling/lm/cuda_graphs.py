"""Replay a training step as one CUDA graph.

Sixteen short passages are so little work that a GPU spends most of a step waiting for Python to
launch its several thousand kernels. A graph launches them all at once.
"""

from collections.abc import Callable, Sequence

import torch

from probcoupling.lm.packing import Pack, padded

Step = Callable[[Sequence[Pack]], torch.Tensor]


class GraphedStep:
    """`step`, recorded once for each size of pack. It must not read a tensor's value in Python."""

    def __init__(self, step: Step, device: torch.device) -> None:
        self.step, self.device = step, device
        self.stream = torch.cuda.Stream(device)
        self.pool = torch.cuda.graph_pool_handle()  # one graph runs at a time, so they share it
        self.graphs: dict[object, tuple[torch.cuda.CUDAGraph, list[Pack], torch.Tensor]] = {}
        self.warm = False

    def __call__(self, packs: Sequence[Pack]) -> torch.Tensor:
        packs = padded(packs)
        if not self.warm:
            return self._warm_up(packs)
        size = (len(packs), packs[0].tokens.shape, packs[0].grid.shape)
        if size not in self.graphs:
            inputs, graph = [pack.to(self.device) for pack in packs], torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, pool=self.pool, stream=self.stream):
                self.graphs[size] = (graph, inputs, self.step(inputs))
        graph, inputs, loss = self.graphs[size]
        for recorded, pack in zip(inputs, packs, strict=True):
            for old, new in zip(recorded, pack, strict=True):
                old.copy_(new, non_blocking=True)
        graph.replay()
        return loss.clone()

    def _warm_up(self, packs: Sequence[Pack]) -> torch.Tensor:
        """The first step runs plainly: libraries set themselves up in ways that a graph forbids."""
        torch.cuda.synchronize(self.device)
        with torch.cuda.stream(self.stream):
            loss = self.step([pack.to(self.device) for pack in packs])
        torch.cuda.synchronize(self.device)
        self.warm = True
        return loss
