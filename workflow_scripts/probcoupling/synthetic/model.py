"""`GPT2LMHeadModel` with its default config, its dropout and its gradients, for many runs at once.

One of these models is far too small to occupy a GPU, so every weight has a leading dimension of
runs, and every product is a batched one. Only the first three positions are computed: a
statement's fourth token is predicted, but predicts nothing.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from probcoupling.streams import stream
from probcoupling.synthetic.draws import Draws
from probcoupling.synthetic.settings import Size

POSITIONS = 3
INITIAL_SD = 0.02
PADDING = 64
"""Embedding tables are padded with rows of zeros to a multiple of this, for aligned products."""
VECTORS = (1, 1, 3, 1, 1, 1, 4, 1)
"""The lengths, in widths, of a layer's gains and biases, in the order that `block` uses them."""

Weights = dict[str, Tensor]


class Layer(NamedTuple):
    vectors: Tensor
    qkv: Tensor
    attended: Tensor
    up: Tensor
    down: Tensor


class LayerDropout(NamedTuple):
    """What to multiply by: 0 where a value is dropped, 1 / (1 - rate) where it is kept."""

    attention: Tensor
    attended: Tensor
    down: Tensor


class Dropout(NamedTuple):
    embedding: Tensor
    layers: list[LayerDropout]


def parameter_count(size: Size, vocabulary: int) -> int:
    return size.width * (vocabulary + POSITIONS + 2 + size.layers * (12 * size.width + 13))


def initial_weights(
    size: Size, vocabulary: int, seeds: Sequence[int], device: torch.device
) -> Weights:
    """GPT-2's initialisation, drawn on the CPU so that a seed means the same on every device."""
    drawn = {seed: _initial_run(size, vocabulary, seed) for seed in set(seeds)}
    return {
        name: torch.from_numpy(np.stack([drawn[seed][name] for seed in seeds])).to(device)
        for name in drawn[seeds[0]]
    }


def _initial_run(size: Size, vocabulary: int, seed: int) -> dict[str, np.ndarray]:
    random, width = stream(seed, "scratch", "weights"), size.width
    residual_sd = INITIAL_SD / math.sqrt(2 * size.layers)

    def normal(rows: int, columns: int, sd: float = INITIAL_SD) -> np.ndarray:
        return sd * random.standard_normal((rows, columns), dtype=np.float32)

    def constants(values: Sequence[int], lengths: Sequence[int]) -> np.ndarray:
        return np.repeat(values, np.multiply(lengths, width)).astype(np.float32)[None]

    weights = {
        "tokens": np.pad(normal(vocabulary, width), ((0, -vocabulary % PADDING), (0, 0))),
        "positions": normal(POSITIONS, width),
        "final": constants((1, 0), (1, 1)),
    }
    for layer in range(size.layers):
        weights |= {
            f"{layer}.vectors": constants((1, 0, 0, 0, 1, 0, 0, 0), VECTORS),
            f"{layer}.qkv": normal(width, 3 * width),
            f"{layer}.attended": normal(width, width, residual_sd),
            f"{layer}.up": normal(width, 4 * width),
            f"{layer}.down": normal(4 * width, width, residual_sd),
        }
    return weights


def block(x: Tensor, layer: Layer, heads: int, dropout: LayerDropout | None) -> Tensor:
    """One layer, on `x` of shape (runs, position x statement, width)."""
    gain_1, shift_1, qkv_bias, attended_bias, gain_2, shift_2, up_bias, down_bias = (
        layer.vectors.split([length * x.shape[-1] for length in VECTORS], dim=-1)
    )
    qkv = _linear(_norm(x, gain_1, shift_1), layer.qkv, qkv_bias)
    attended = _attend(qkv, heads, dropout.attention if dropout else None)
    change = _linear(attended, layer.attended, attended_bias)
    x = torch.addcmul(x, change, dropout.attended) if dropout else x + change
    up = _linear(_norm(x, gain_2, shift_2), layer.up, up_bias)
    change = _linear(functional.gelu(up, approximate="tanh"), layer.down, down_bias)
    return torch.addcmul(x, change, dropout.down) if dropout else x + change


def _linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return torch.bmm(x, weight).add_(bias)


def _norm(x: Tensor, gain: Tensor, shift: Tensor) -> Tensor:
    return torch.addcmul(shift, functional.layer_norm(x, x.shape[-1:]), gain)


def _attend(qkv: Tensor, heads: int, dropout: Tensor | None) -> Tensor:
    """Causal attention by broadcasting, which beats matrix products at three positions."""
    runs, rows, _ = qkv.shape
    query, key, value = qkv.view(runs, POSITIONS, rows // POSITIONS, 3, heads, -1).unbind(3)
    # Scores have the shape (runs, query position, key position, statement, head).
    scores = (query[:, :, None] * key[:, None]).sum(-1) / math.sqrt(query.shape[-1])
    future = torch.full((POSITIONS, POSITIONS), -math.inf, device=qkv.device).triu(1)
    shares = (scores + future[:, :, None, None]).softmax(2)
    if dropout is not None:
        shares = shares * dropout
    return (shares[..., None] * value[:, None]).sum(2).view(runs, rows, -1)


def embed(weights: Weights, tokens: Tensor) -> Tensor:
    """The rows of each run's table for `tokens` of shape (runs, position, statement)."""
    table = weights["tokens"]
    return table.gather(1, tokens.flatten(1)[..., None].expand(-1, -1, table.shape[-1]))


def hidden_states(
    weights: Weights,
    embedded: Tensor,
    size: Size,
    dropout: Dropout | None = None,
    run_block: Callable[..., Tensor] = block,
) -> Tensor:
    """The final layer norm's output. `run_block` lets the caller pass a compiled `block`."""
    x = (embedded.unflatten(1, (POSITIONS, -1)) + weights["positions"][:, :, None]).flatten(1, 2)
    if dropout:
        x = x * dropout.embedding
    for index in range(size.layers):
        layer = Layer(*(weights[f"{index}.{name}"] for name in Layer._fields))
        x = run_block(x, layer, size.heads, dropout.layers[index] if dropout else None)
    return _norm(x, *weights["final"].chunk(2, dim=-1))


def next_token_logits(weights: Weights, hidden: Tensor, vocabulary: int) -> Tensor:
    """The output layer, which is tied to the embeddings. Padding gets no probability."""
    logits = torch.bmm(hidden, weights["tokens"].mT)
    logits[..., vocabulary:] = -math.inf
    return logits


DROPOUT_RATE = 0.1
"""The default config's, on the embeddings, the attention shares and both residual branches."""
THRESHOLD = round(DROPOUT_RATE * 2**16) - 2**15
"""A random word decides four values, each by a signed 16-bit number."""


class Masks:
    """GPT-2's dropout, with masks that depend on a run's seed and the step alone."""

    def __init__(self, size: Size, seeds: Sequence[int], batch: int, device: torch.device):
        self.residual = torch.Size((2 * size.layers + 1, POSITIONS * batch, size.width))
        self.attention = torch.Size((size.layers, POSITIONS, POSITIONS, batch, size.heads))
        values = self.residual.numel() + self.attention.numel()
        self.draws = Draws(seeds, "dropout", values // 4, device)

    def at(self, step: Tensor) -> Tensor:
        """All of a step's multipliers, one row for each seed."""
        numbers = self.draws.at(step).view(torch.int16).float()
        return numbers.ge_(THRESHOLD).mul_(1 / (1 - DROPOUT_RATE))

    def arrange(self, multipliers: Tensor) -> Dropout:
        """Views of `multipliers` for each place where the model drops values."""
        residual, attention = multipliers.split([self.residual.numel(), self.attention.numel()], 1)
        embedding, *branches = residual.unflatten(1, self.residual).unbind(1)
        shares = attention.unflatten(1, self.attention).unbind(1)
        return Dropout(embedding, list(map(LayerDropout, shares, branches[::2], branches[1::2])))


def loss_and_gradients(
    weights: Weights,
    statements: Tensor,
    size: Size,
    vocabulary: int,
    dropout: Dropout | None,
    run_block: Callable[..., Tensor] = block,
) -> tuple[Tensor, Weights]:
    """Each run's loss, a mean over the three predicted tokens of its batch, and the gradients.

    The layers are left to autograd. The tied embedding table is differentiated by hand: at the
    paper's larger N it is most of the model, and autograd would build two dense gradients for it,
    add them, and pass over the logits twice as often.
    """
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
