"""Next-token cross-entropy and its gradients, for each run of a stack.

The layers are left to autograd. The tied embedding table is differentiated by hand: at the paper's
larger N it is most of the model, and autograd would build two dense gradients for it, add them,
and pass over the logits twice as often.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from probcoupling.synthetic.model import (
    Dropout,
    Weights,
    block,
    embed,
    hidden_states,
    next_token_logits,
)
from probcoupling.synthetic.settings import Size


def loss_and_gradients(
    weights: Weights,
    statements: Tensor,
    size: Size,
    vocabulary: int,
    dropout: Dropout | None,
    run_block: Callable[..., Tensor] = block,
) -> tuple[Tensor, Weights]:
    """Each run's loss, a mean over the three predicted tokens of its batch, and the gradients."""
    inputs, labels = statements[:, :-1], statements[:, 1:].flatten(1)[..., None]
    leaves = {name: w.detach().requires_grad_() for name, w in weights.items() if name != "tokens"}
    embedded = embed(weights, inputs).requires_grad_()
    hidden = hidden_states(leaves, embedded, size, dropout, run_block)

    with torch.no_grad():
        errors = next_token_logits(weights, hidden, vocabulary).softmax(-1)
        right = errors.gather(-1, labels)
        loss = -right.clamp_min(torch.finfo(right.dtype).tiny).log().mean((1, 2))
        errors.scatter_(-1, labels, right - 1)
        by_hidden = torch.bmm(errors, weights["tokens"]).div_(labels.shape[1])
        by_table = torch.bmm(errors.mT, hidden / labels.shape[1])

    by_embedded, *by_leaves = torch.autograd.grad(hidden, [embedded, *leaves.values()], by_hidden)
    _add_rows(by_table, inputs.flatten(1), by_embedded)
    return loss, {"tokens": by_table, **dict(zip(leaves, by_leaves, strict=True))}


def _add_rows(table: Tensor, tokens: Tensor, rows: Tensor) -> None:
    """`scatter_add_` in a fixed order, which on a GPU it lacks: repeats are summed beforehand."""
    same = (tokens[:, :, None] == tokens[:, None]).to(rows.dtype)
    index = tokens[..., None].expand_as(rows)
    table.scatter_(1, index, table.gather(1, index).baddbmm_(same, rows))
