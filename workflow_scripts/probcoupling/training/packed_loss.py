"""Next-token cross-entropy over a pack, without ever holding all of its logits."""

from typing import Any

import torch

from probcoupling.models.kernels import linear, product, soft_cap
from probcoupling.training.packing import NO_TARGET, Pack

LOGITS_AT_ONCE = 2**27


def packed_loss(
    hidden: torch.Tensor, head: torch.Tensor, pack: Pack, softcap: float | None
) -> torch.Tensor:
    """The sum of the pack's losses over `pack.total`, from final states and the output weights."""
    if not torch.is_grad_enabled():
        hidden, head = hidden.detach(), head.detach()
    return _CrossEntropy.apply(hidden, head, pack, softcap)


class _CrossEntropy(torch.autograd.Function):
    """Works out the gradients while a chunk's logits are at hand, so that none are kept."""

    @staticmethod
    def forward(
        ctx: Any, hidden: torch.Tensor, head: torch.Tensor, pack: Pack, softcap: float | None
    ) -> torch.Tensor:
        hidden, head, vocabulary = hidden.detach(), head.detach(), len(head)
        sources, targets = pack.grid.flatten(), pack.targets.flatten()
        weights = (targets != NO_TARGET) / pack.total
        targets = targets.clamp(min=0)
        if torch.is_autocast_enabled(head.device.type):
            dtype = torch.get_autocast_dtype(head.device.type)
            hidden, head = hidden.to(dtype), head.to(dtype)
        loss = weights.new_zeros(())
        d_hidden, d_head = [], None
        chunks = hidden.chunk(-(-len(hidden) * vocabulary // LOGITS_AT_ONCE))
        for states in chunks:
            rows = sources.clamp(0, len(states) - 1)
            weight = weights * (rows == sources)
            sources = sources - len(states)
            picks = rows * vocabulary + targets

            logits = soft_cap(linear(states, head).float(), softcap)
            log_p = torch.log_softmax(logits, -1, out=None if softcap else logits)
            loss -= (log_p.view(-1)[picks] * weight).sum()
            if not any(ctx.needs_input_grad):
                continue

            # A shared token has a target in each of its passages.
            row_weight = weight.new_zeros(len(states)).index_add_(0, rows, weight)
            d_logits = log_p.exp_().mul_(row_weight[:, None])
            d_logits.view(-1).index_add_(0, picks, -weight)
            if softcap:
                d_logits *= logits.div_(softcap).square_().neg_().add_(1)
            d_logits = d_logits.to(states.dtype)
            d_hidden.append(product(d_logits, head))
            if ctx.needs_input_grad[1]:
                part = product(d_logits.T, states).float()
                d_head = part if d_head is None else d_head.add_(part)
        ctx.gradients = (torch.cat(d_hidden) if d_hidden else None, d_head)
        return loss

    @staticmethod
    def backward(ctx: Any, *d_loss: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        gradients = [None if part is None else part.mul_(d_loss[0]) for part in ctx.gradients]
        del ctx.gradients
        return *gradients, None, None
