"""Clipping and AdamW (C.2), with a norm, a rate and moments of its own for each run of a stack."""

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from probcoupling.synthetic.settings import Schedule

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8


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
