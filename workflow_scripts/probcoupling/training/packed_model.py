"""A Hugging Face model, set up to turn a pack of passages into its loss."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional
from transformers import AttentionInterface, PreTrainedModel

from probcoupling.errors import require
from probcoupling.models.hardware import Hardware
from probcoupling.models.kernels import attention_kernels, faster_forwards, soft_cap
from probcoupling.training.packed_loss import packed_loss
from probcoupling.training.packing import Pack

ARCHITECTURES = ("gemma2", "llama", "mistral", "olmo2", "qwen2", "qwen3", "smollm3")
"""Those held to the Trainer by a test. Others may mix tokens outside attention, or scale logits."""


class PackedModel(nn.Module):
    """Takes over `model`: its attention from now on needs a pack. Its weights keep their names."""

    def __init__(self, model: PreTrainedModel, hardware: Hardware) -> None:
        super().__init__()
        self.config, self.precision = model.config, hardware.dtype
        require(
            self.config.model_type in ARCHITECTURES,
            f"cannot fine-tune a model of type {self.config.model_type}; "
            f"choose one of {', '.join(ARCHITECTURES)}, or install it in context",
        )
        AttentionInterface.register("passages", _attend_within_passages)
        model.set_attn_implementation("passages")
        for layer, forward in faster_forwards(model.base_model, hardware.place()):
            layer.forward = forward
        self.body, self.head = model.base_model, model.get_output_embeddings()
        embedding = model.get_input_embeddings()
        if hardware.device == "cpu" and embedding.weight is self.head.weight:
            embedding.sparse = True  # its few rows join the head's gradient, not a table of zeros
        self.eval()  # no dropout, so a run depends on its seed through the batches alone

    def forward(self, pack: Pack) -> torch.Tensor:
        device = pack.tokens.device.type
        # In bfloat16, float32 weights are master weights, which are rounded for each product.
        mixed = self.precision == torch.bfloat16 and self.head.weight.dtype == torch.float32
        with (
            torch.autocast(device, torch.bfloat16, enabled=mixed, cache_enabled=False),
            attention_kernels(),
        ):
            hidden = self.body(
                input_ids=pack.tokens[None],
                position_ids=pack.positions[None],
                use_cache=False,
                pack=pack,
            ).last_hidden_state[0]
            softcap = getattr(self.config, "final_logit_softcapping", None)
            return packed_loss(hidden, self.head.weight, pack, softcap)


def _attend_within_passages(
    module: nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    pack: Pack,
    scaling: float,
    sliding_window: int | None = None,
    softcap: float | None = None,
    **unused: Any,
) -> tuple[torch.Tensor, None]:
    """Causal attention along each row of the grid. Spare cells come last, so none is seen."""
    rows, width = pack.grid.shape

    def to_grid(states: torch.Tensor) -> torch.Tensor:
        by_token = states.squeeze(0).transpose(0, 1).to(value.dtype)
        in_cells = by_token.index_select(0, pack.grid.flatten())
        return in_cells.unflatten(0, (rows, width)).transpose(1, 2)

    query, key, value = to_grid(query), to_grid(key), to_grid(value)
    window = min(sliding_window or width, width)
    if softcap or window < width:
        mixed = _spelled_out_attention(query, key, value, scaling, window, softcap)
    else:
        mixed = functional.scaled_dot_product_attention(
            query, key, value, is_causal=True, scale=scaling, enable_gqa=True
        )
    return mixed.transpose(1, 2).flatten(0, 1).index_select(0, pack.cells)[None], None


def _spelled_out_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    scaling: float,
    window: int,
    softcap: float | None,
) -> torch.Tensor:
    """Gemma-2 caps its scores, which the fused kernels cannot."""
    width = query.shape[2]
    groups = query.unflatten(1, (key.shape[1], -1))
    scores = soft_cap((groups @ key.unsqueeze(2).mT).float() * scaling, softcap)
    seen = scores.new_ones(width, width, dtype=torch.bool).tril().triu(1 - window)
    shares = scores.masked_fill(~seen, -torch.inf).softmax(-1).to(value.dtype)
    return (shares @ value.unsqueeze(2)).flatten(1, 2)
