"""Several runs of a cell, trained side by side, each with its own clipping and AdamW (C.2).

A step reads everything from tensors on the device, its own number included. On a GPU it is
therefore compiled, recorded once as a CUDA graph and replayed, with no Python in between.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from probcoupling.synthetic.model import Masks, block, initial_weights, loss_and_gradients
from probcoupling.synthetic.settings import SIZES, Cell, Schedule, Trial
from probcoupling.synthetic.statements import Statements, vocabulary_size

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8


class Stack:
    def __init__(self, cell: Cell, runs: Sequence[Trial], schedule: Schedule, device: torch.device):
        seeds = [run.seed for run in runs]
        self.cell, self.runs, self.schedule = cell, runs, schedule
        self.size, self.vocabulary = SIZES[cell.size], vocabulary_size(cell)
        self.statements = Statements(cell, seeds, schedule.batch, device)
        self.masks = Masks(self.size, seeds, schedule.batch, device)
        self.rates = torch.tensor([run.rate for run in runs], device=device)

        self.weights = initial_weights(self.size, self.vocabulary, seeds, device)
        self.first_moments = [torch.zeros_like(weight) for weight in self.weights.values()]
        self.second_moments = [torch.zeros_like(weight) for weight in self.weights.values()]
        self.step = torch.zeros((), dtype=torch.int64, device=device)
        self.loss_sum = torch.zeros(len(runs), dtype=torch.float64, device=device)

        self._on_gpu = device.type == "cuda"
        self._graph: torch.cuda.CUDAGraph | None = None
        self._draw = self._compiled(_draw)
        self._block = self._compiled(block)
        self._divisors = self._compiled(clipping_divisors)
        self._update = self._compiled(update_together) if self._on_gpu else update_in_turn

    def state(self) -> list[Tensor]:
        """Everything that a step changes."""
        moments = self.first_moments + self.second_moments
        return [*self.weights.values(), *moments, self.step, self.loss_sum]

    def advance(self, steps: int) -> None:
        for _ in range(steps):
            if self._graph:
                self._graph.replay()
            elif self._on_gpu:
                self._graph = self._step_and_record()
            else:
                self._step()

    def _step(self) -> None:
        statements, multipliers = self._draw(self.statements, self.masks, self.step)
        dropout = self.masks.arrange(multipliers)
        loss, by_name = loss_and_gradients(
            self.weights, statements, self.size, self.vocabulary, dropout, self._block
        )
        gradients = [by_name[name] for name in self.weights]
        share = rate_share(self.step, self.schedule.steps(self.cell.events), self.schedule)
        self._update(
            [list(self.weights.values()), gradients, self.first_moments, self.second_moments],
            self.rates * share,
            self._divisors(gradients, self.schedule.clip),
            self.step,
            self.schedule.weight_decay,
        )
        self.loss_sum += loss
        self.step += 1

    def _step_and_record(self) -> torch.cuda.CUDAGraph:
        """Take one step, which compiles the kernels, then record another without running it.

        Products are recorded in TF32. All else, and the readouts, stay in float32.
        """
        graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        precision = torch.get_float32_matmul_precision()
        torch.set_float32_matmul_precision("high")
        try:
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                self._step()
            with torch.cuda.graph(graph, stream=side):
                self._step()
        finally:
            torch.set_float32_matmul_precision(precision)
        return graph

    def _compiled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return torch.compile(function, dynamic=False) if self._on_gpu else function


def _draw(statements: Statements, masks: Masks, step: Tensor) -> tuple[Tensor, Tensor]:
    return statements.at(step), masks.at(step)


def rate_share(step: Tensor, steps: int, schedule: Schedule) -> Tensor:
    """The share of the constant rate at `step`, counted from 0. It would be 0 after the last."""
    return ((steps - step) / (schedule.decay * steps)).clamp_max(1)


def clipping_divisors(gradients: list[Tensor], clip: float) -> Tensor:
    """What `clip_grad_norm_` would divide each run's gradients by."""
    rows = torch.cat([torch.linalg.vector_norm(gradient, dim=-1) for gradient in gradients], dim=1)
    return ((torch.linalg.vector_norm(rows, dim=1) + 1e-6) / clip).clamp_min(1)


def update_together(
    tensors: list[list[Tensor]], rates: Tensor, divisors: Tensor, step: Tensor, weight_decay: float
) -> None:
    """Update all runs in one pass, once compiled: the way for a GPU.

    `tensors` holds the lists of weights, gradients, first moments and second moments.
    """
    rates, divisors = rates[:, None, None], divisors[:, None, None]
    first_bias, second_bias = 1 - BETA_1 ** (step + 1), 1 - BETA_2 ** (step + 1)
    for weight, gradient, first, second in zip(*tensors, strict=True):
        clipped = gradient / divisors
        first.lerp_(clipped, 1 - BETA_1)
        second.lerp_(clipped * clipped, 1 - BETA_2)
        direction = (first / first_bias) / ((second / second_bias).sqrt() + EPSILON)
        weight.sub_(rates * (direction + weight_decay * weight))


def update_in_turn(
    tensors: list[list[Tensor]], rates: Tensor, divisors: Tensor, step: Tensor, weight_decay: float
) -> None:
    """The same update by torch's fused kernel, run by run: the way that needs no compiler."""
    for run, rate in enumerate(rates.tolist()):
        weights, gradients, first, second = ([t[run] for t in group] for group in tensors)
        adamw(
            weights,
            gradients,
            first,
            second,
            [],
            list(step.float().repeat(len(weights))),
            fused=True,
            grad_scale=divisors[run] if divisors[run] != 1 else None,
            amsgrad=False,
            beta1=BETA_1,
            beta2=BETA_2,
            lr=rate,
            weight_decay=weight_decay,
            eps=EPSILON,
            maximize=False,
        )
