"""A Hugging Face model, set up to turn a pack of passages into its loss."""

from contextlib import ExitStack
from typing import Any

import torch
from torch import nn
from torch.nn import functional
from transformers import AttentionInterface, PreTrainedModel

from probcoupling.models.hardware import Hardware
from probcoupling.models.kernels import (
    attention_kernels,
    spelled_out_attention,
    use_faster_forwards,
)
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
        use_faster_forwards(model.base_model, hardware.place(), self._undo)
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
        groups = query.unflatten(1, (key.shape[1], -1))
        scores = (groups @ key.unsqueeze(2).mT).float() * scaling
        seen = scores.new_ones(width, width, dtype=torch.bool).tril().triu(1 - window)
        mask = scores.new_zeros(width, width).masked_fill_(~seen, -torch.inf)
        sinks = None if s_aux is None else s_aux.view(*groups.shape[1:3], 1)
        mixed = spelled_out_attention(scores, mask, value[:, :, None], softcap, sinks).flatten(1, 2)
    else:
        mixed = functional.scaled_dot_product_attention(
            query, key, value, is_causal=True, scale=scaling, enable_gqa=True
        )
    return mixed.transpose(1, 2).flatten(0, 1).index_select(0, pack.slots)[None], None
