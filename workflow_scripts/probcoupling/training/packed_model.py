"""A Hugging Face model, set up to turn a pack of passages into its loss."""

from contextlib import ExitStack
from typing import Any

import torch
from torch import nn
from torch.nn import functional
from transformers import AttentionInterface, PreTrainedModel

from probcoupling.models.hardware import Hardware
from probcoupling.models.kernels import attention_kernels, faster_forwards, soft_cap
from probcoupling.training.packed_loss import packed_loss
from probcoupling.training.packing import Pack


def mixed_precision(model: PreTrainedModel, hardware: Hardware) -> torch.autocast:
    """In bfloat16, float32 weights are master weights, which are rounded for each product."""
    weight = model.get_input_embeddings().weight
    mixed = hardware.precision == "bfloat16" and weight.dtype == torch.float32
    return torch.autocast(weight.device.type, torch.bfloat16, enabled=mixed, cache_enabled=False)


class PackedModel(nn.Module):
    """Takes over `model`, whose attention needs a pack until `release`."""

    def __init__(self, model: PreTrainedModel, hardware: Hardware) -> None:
        super().__init__()
        self.model, self.hardware, self._undo = model, hardware, ExitStack()
        self.config = config = model.config.get_text_config()
        AttentionInterface.register("passages", _attend_within_passages)
        self._undo.callback(setattr, config, "_attn_implementation", config._attn_implementation)
        config._attn_implementation = "passages"
        for layer, forward in faster_forwards(model.base_model, hardware.place()):
            layer.forward = forward
            self._undo.callback(delattr, layer, "forward")
        embedding, head = model.get_input_embeddings(), model.get_output_embeddings()
        if hardware.device == "cpu" and embedding.weight is getattr(head, "weight", None):
            embedding.sparse = True  # its few rows join the head's gradient, not a table of zeros
            self._undo.callback(setattr, embedding, "sparse", False)
        self.eval()  # no dropout, so a run depends on its seed through the batches alone

    def release(self) -> None:
        self._undo.close()

    def forward(self, pack: Pack) -> torch.Tensor:
        head = self.model.get_output_embeddings()
        if head.bias is not None:
            raise NotImplementedError("its output layer has a bias")
        with mixed_precision(self.model, self.hardware), attention_kernels():
            hidden = self.model.base_model(
                input_ids=pack.tokens[None],
                position_ids=pack.positions[None],
                use_cache=False,
                pack=pack,
            ).last_hidden_state[0]
            softcap = getattr(self.config, "final_logit_softcapping", None)
            return packed_loss(hidden, head.weight, pack, softcap)


def _attend_within_passages(
    module: nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    pack: Pack,
    scaling: float | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    s_aux: torch.Tensor | None = None,
    **unused: Any,
) -> tuple[torch.Tensor, None]:
    """Causal attention along each row of the grid. Spare places come last, so none is seen."""
    rows, width = pack.grid.shape

    def to_grid(states: torch.Tensor) -> torch.Tensor:
        by_token = states.squeeze(0).transpose(0, 1).to(value.dtype)
        in_slots = by_token.index_select(0, pack.grid.flatten())
        return in_slots.unflatten(0, (rows, width)).transpose(1, 2)

    query, key, value = to_grid(query), to_grid(key), to_grid(value)
    window = min(sliding_window or width, width)
    scaling = scaling or query.shape[-1] ** -0.5
    if softcap or window < width or s_aux is not None:
        mixed = _spelled_out_attention(query, key, value, scaling, window, softcap, s_aux)
    else:
        mixed = functional.scaled_dot_product_attention(
            query, key, value, is_causal=True, scale=scaling, enable_gqa=True
        )
    return mixed.transpose(1, 2).flatten(0, 1).index_select(0, pack.slots)[None], None


def _spelled_out_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    scaling: float,
    window: int,
    softcap: float | None,
    sinks: torch.Tensor | None,
) -> torch.Tensor:
    """The fused kernels cannot cap scores, as Gemma-2 does, or give each head a sink (gpt-oss)."""
    width = query.shape[2]
    groups = query.unflatten(1, (key.shape[1], -1))
    scores = soft_cap((groups @ key.unsqueeze(2).mT).float() * scaling, softcap)
    seen = scores.new_ones(width, width, dtype=torch.bool).tril().triu(1 - window)
    scores = scores.masked_fill(~seen, -torch.inf)
    if sinks is not None:  # one more score, whose share goes nowhere
        by_head = sinks.float().view(*groups.shape[1:3], 1, 1).expand(*scores.shape[:-1], 1)
        scores = torch.cat([scores, by_head], -1)
    shares = scores.softmax(-1)[..., :width].to(value.dtype)
    return (shares @ value.unsqueeze(2)).flatten(1, 2)
