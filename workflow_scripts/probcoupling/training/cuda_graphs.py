"""Replay a training step as one CUDA graph.

Sixteen short passages are so little work that a GPU spends most of a step waiting for Python to
launch its several thousand kernels. A graph launches them all at once.
"""

from collections.abc import Callable, Sequence

import torch

from probcoupling.training.packing import Pack, padded

Step = Callable[[Sequence[Pack]], torch.Tensor]

TORCH_SHARE = 0.97
"""Of a GPU's memory. The driver keeps the graphs in the rest, and cannot recover from a lack."""


class GraphedStep:
    """`step`, recorded once for each size of pack. It must not read a tensor's value in Python."""

    def __init__(self, step: Step, device: torch.device) -> None:
        torch.cuda.set_per_process_memory_fraction(TORCH_SHARE, device)
        self.step, self.device = step, device
        self.stream = torch.cuda.Stream(device)
        self.graphs: dict[object, tuple[torch.cuda.CUDAGraph, list[Pack], torch.Tensor]] = {}
        self.warm = False

    def __call__(self, packs: Sequence[Pack]) -> torch.Tensor:
        packs = padded(packs)
        if not self.warm:
            return self._warm_up(packs)
        size = (len(packs), packs[0].tokens.shape, packs[0].grid.shape)
        if size not in self.graphs:
            self.graphs[size] = self._record(packs)
        graph, inputs, loss = self.graphs[size]
        for recorded, pack in zip(inputs, packs, strict=True):
            for old, new in zip(recorded, pack, strict=True):
                old.copy_(new, non_blocking=True)
        result = torch.empty_like(loss)  # now, so that memory cannot run out after the update
        graph.replay()
        return result.copy_(loss)

    def forget(self) -> bool:
        """Give back the graphs' memory, which nothing else can use. Says whether there were any."""
        torch.cuda.synchronize(self.device)
        any_recorded = bool(self.graphs)
        self.graphs.clear()
        return any_recorded

    def _record(
        self, packs: Sequence[Pack]
    ) -> tuple[torch.cuda.CUDAGraph, list[Pack], torch.Tensor]:
        # One graph runs at a time, so they share their memory.
        pool = next((other.pool() for other, _, _ in self.graphs.values()), None)
        inputs, graph = [pack.to(self.device) for pack in packs], torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=pool, stream=self.stream):
            loss = self.step(inputs)
        return graph, inputs, loss

    def _warm_up(self, packs: Sequence[Pack]) -> torch.Tensor:
        """The first step runs plainly: libraries set themselves up in ways that a graph forbids."""
        torch.cuda.synchronize(self.device)
        with torch.cuda.stream(self.stream):
            loss = self.step([pack.to(self.device) for pack in packs])
        torch.cuda.synchronize(self.device)
        self.warm = True
        return loss
