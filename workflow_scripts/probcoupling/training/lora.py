"""LoRA on every linear layer but the output head, saved in PEFT's format."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import nn
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D

from probcoupling.errors import require
from probcoupling.models.kernels import add_product, linear, product
from probcoupling.streams import stream
from probcoupling.training.recipe import Lora


class LoraLinear(nn.Module):
    """y = W x + b + (alpha / rank) B A x, starting as in PEFT: A uniform, B zero.

    Fast GPU kernels need sizes that divide by 8, so the rank is filled up with zeros in both A
    and B. Their gradients are exactly zero, so they stay zero.
    """

    def __init__(self, base: nn.Linear | Conv1D, recipe: Lora, seed: int, name: str) -> None:
        super().__init__()
        self.weight, self.bias, self.scale = base.weight, base.bias, recipe.scale
        self.transposed = isinstance(base, Conv1D)  # GPT-2's linear layer
        outputs, inputs = self.matrix.shape
        filled, bound = -(-recipe.rank // 8) * 8, inputs**-0.5
        draw = stream(seed, "adapter", name).uniform(-bound, bound, (recipe.rank, inputs))
        a = torch.zeros(filled, inputs)
        a[: recipe.rank] = torch.from_numpy(draw)
        self.lora_A = nn.Parameter(a.to(base.weight.device))
        self.lora_B = nn.Parameter(self.lora_A.new_zeros(outputs, filled))

    @property
    def matrix(self) -> torch.Tensor:
        return self.weight.T if self.transposed else self.weight

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        a, b = self.lora_A.to(x.dtype), self.lora_B.to(x.dtype)
        y = _LoraProduct.apply(x.reshape(-1, x.shape[-1]), self.matrix, self.bias, a, b, self.scale)
        return y.view(*x.shape[:-1], y.shape[-1])


class _LoraProduct(torch.autograd.Function):
    """Scaling and adding happen inside the matrix products, not in passes of their own."""

    @staticmethod
    def forward(
        ctx: Any,
        x: torch.Tensor,
        weight: torch.Tensor,
        bias: torch.Tensor | None,
        a: torch.Tensor,
        b: torch.Tensor,
        scale: float,
    ) -> torch.Tensor:
        low = linear(x, a)
        ctx.save_for_backward(x, weight, a, b, low)
        ctx.scale = scale
        return add_product(linear(x, weight, bias), low, b.T, scale)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        x, weight, a, b, low = ctx.saved_tensors
        d_y = gradients[0]
        d_low = product(d_y, b).mul_(ctx.scale)
        d_b = product(d_y.T, low).mul_(ctx.scale)
        d_x = add_product(linear(d_y, weight.T), d_low, a) if ctx.needs_input_grad[0] else None
        return d_x, None, None, product(d_low.T, x), d_b, None


def add_adapters(model: PreTrainedModel, recipe: Lora, seed: int) -> None:
    """Freeze `model` and give it float32 adapters, whatever its own precision."""
    model.requires_grad_(False)
    layers = [(name, layer) for name, layer in model.named_modules() if _adaptable(model, name)]
    require(layers, f"{model.config.model_type} has no layer for LoRA. Use full fine-tuning.")
    for name, layer in layers:
        model.set_submodule(name, LoraLinear(layer, recipe, seed, name))


def _adaptable(model: PreTrainedModel, name: str) -> bool:
    """Routers only look like linear layers, and Mamba's kernels go around its `out_proj`."""
    layer = model.get_submodule(name)
    plain = type(layer) in (nn.Linear, Conv1D) or type(layer).__name__ == "FalconLinear"
    parent, _, last = name.rpartition(".")
    owner = model.get_submodule(parent)
    bypassed = last == "out_proj" and re.search("Mamba|Mixer", type(owner).__name__)
    return plain and not bypassed and layer is not model.get_output_embeddings()


def in_peft_format(adapters: Mapping[str, torch.Tensor], rank: int) -> dict[str, torch.Tensor]:
    """Adapter weights under PEFT's names, without the zeros that filled up the rank."""
    return {
        f"base_model.model.{name}.weight": (
            weight[:rank] if name.endswith("lora_A") else weight[:, :rank]
        ).contiguous()
        for name, weight in adapters.items()
    }


def save_adapters(
    model: PreTrainedModel, adapters: Mapping[str, torch.Tensor], recipe: Lora, folder: Path
) -> None:
    config = {
        "peft_type": "LORA",
        "task_type": "CAUSAL_LM",
        "r": recipe.rank,
        "lora_alpha": recipe.alpha,
        "lora_dropout": 0.0,
        "bias": "none",
        "target_modules": [name.removesuffix(".lora_A") for name in adapters if "lora_A" in name],
        "fan_in_fan_out": any(getattr(layer, "transposed", False) for layer in model.modules()),
    }
    (folder / "adapter_config.json").write_text(json.dumps(config, indent=2) + "\n")
    weights = in_peft_format(adapters, recipe.rank)
    save_file(weights, folder / "adapter_model.safetensors", metadata={"format": "pt"})
