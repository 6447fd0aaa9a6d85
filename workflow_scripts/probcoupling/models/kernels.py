"""The products, norms and soft-caps that training and readouts share."""

from contextlib import AbstractContextManager, ExitStack
from functools import partial, reduce
from math import isqrt
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from probcoupling.models.hardware import cpu_has_bfloat16

ONEDNN = (
    torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
)
WIDENED_AT_ONCE = {"cpu": 2**21, "cuda": 2**26}
"""How many numbers of a matrix exist in float32 at a time. On a CPU they stay in its cache."""


def attention_kernels() -> AbstractContextManager:
    """cuDNN's kernel is left out, because it is compiled anew for every shape."""
    return sdpa_kernel(
        [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    )


def needs_eager_attention(model: Any) -> bool:
    """transformers 5.17 gives Gemma-2 a fused kernel that silently skips its soft-cap."""
    return bool(getattr(model.config.get_text_config(), "attn_logit_softcapping", None))


def soft_cap(scores: Tensor, cap: float | None) -> Tensor:
    """Gemma's `cap * tanh(scores / cap)`. It overwrites `scores` unless they need a gradient."""
    if not cap:
        return scores
    if scores.requires_grad:
        return torch.tanh(scores / cap) * cap
    return scores.div_(cap).tanh_().mul_(cap)


def spelled_out_attention(
    scores: Tensor, mask: Tensor, value: Tensor, softcap: float | None, sinks: Tensor | None
) -> Tensor:
    """No fused kernel caps the scores, as Gemma-2 does, or has gpt-oss's sinks.

    A sink is one more score in each row, which takes a share of the attention and has no value.
    `scores` is float32 and is overwritten, and `mask` is added to it.
    """
    scores = soft_cap(scores, softcap).add_(mask)
    if sinks is not None:
        scores = torch.cat([scores, sinks.float().expand(scores.shape[:-1])[..., None]], -1)
    return scores.softmax(-1)[..., : value.shape[-2]].to(value.dtype) @ value


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight.T + bias` in the precision of `x`, outside autograd.

    A weight of 16 bits is widened, a tile at a time, if `x` is float32. So are both factors on a
    CPU without bfloat16 instructions. Those instructions add up in float32 too.
    """
    if x.dtype == weight.dtype and not _lacks_instructions(x):
        return _product(x, weight, bias)
    # Square tiles keep a product near its best rate, which thin strips miss by up to a quarter.
    most = WIDENED_AT_ONCE.get(x.device.type, 2**21)
    count = -(-weight.numel() // most)
    across = min(count, -(-weight.shape[1] // isqrt(most)))
    lefts = [part.float().contiguous() for part in x.chunk(across, -1)]

    def with_band(band: Tensor) -> Tensor:
        tiles = (tile.float() for tile in band.chunk(across, -1))
        return reduce(Tensor.add_, map(_product, lefts, tiles))

    with torch.autocast(x.device.type, enabled=False):
        bands = [with_band(band) for band in weight.chunk(-(-count // across))]
    y = torch.cat(bands, -1) if len(bands) > 1 else bands[0]
    return (y if bias is None else y.add_(bias)).to(x.dtype)


def add_product(total: Tensor, left: Tensor, right: Tensor, scale: float = 1) -> Tensor:
    """`total += scale * left @ right`, in one pass over `total`."""
    if _lacks_instructions(total):
        return total.copy_(total.float().addmm_(left.float(), right.float(), alpha=scale))
    return total.addmm_(left, right, alpha=scale)


def product(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right` in the precision of `left`, with gradients."""
    if left.dtype == right.dtype and not _lacks_instructions(left):
        return left @ right
    return _Linear.apply(left, right.T, None)


def _lacks_instructions(x: Tensor) -> bool:
    return x.is_cpu and x.dtype == torch.bfloat16 and not cpu_has_bfloat16()


def _product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    # With a few hundred rows, oneDNN's float32 kernels beat the BLAS that torch picks by itself.
    if ONEDNN and x.is_cpu and x.dtype == torch.float32:
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return nn.functional.linear(x, weight, bias)


def linear_layer(layer: nn.Linear, x: Tensor) -> Tensor:
    """The `forward` of `layer` through `linear`, with gradients."""
    weight: Tensor = layer.weight
    bias: Tensor | None = layer.bias
    if torch.is_autocast_enabled(x.device.type):
        dtype = torch.get_autocast_dtype(x.device.type)
        x, weight, bias = x.to(dtype), weight.to(dtype), None if bias is None else bias.to(dtype)
    return _Linear.apply(x.reshape(-1, x.shape[-1]), weight, bias).view(*x.shape[:-1], len(weight))


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x if ctx.needs_input_grad[1] else None, weight)
        return linear(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), d_y, needed = ctx.saved_tensors, gradients[0], ctx.needs_input_grad
        return (
            linear(d_y, weight.T) if needed[0] else None,
            product(d_y.T, x) if needed[1] else None,
            d_y.sum(0) if needed[2] else None,
        )


def _rms_norm(layer: Any, x: Tensor) -> Tensor:
    """One kernel, where transformers spells the norm out in seven."""
    weight = layer.weight.to(x.dtype)
    return torch.rms_norm(x, weight.shape, weight, layer.variance_epsilon)


def use_faster_forwards(
    model: nn.Module, device: torch.device, undo: ExitStack, *, norms: bool = True
) -> None:
    """Until `undo` closes, compute the layers of `model` in fewer or better kernels."""
    layer: Any
    for layer in model.modules():
        if "forward" in vars(layer):  # replaced already, as by accelerate to move between GPUs
            continue
        if type(layer) is nn.Linear and device.type == "cpu":
            layer.forward = partial(linear_layer, layer)  # type: ignore[method-assign]
        elif norms and _is_plain_rms_norm(layer):
            layer.forward = partial(_rms_norm, layer)
        else:
            continue
        undo.callback(delattr, layer, "forward")


def _is_plain_rms_norm(layer: nn.Module) -> bool:
    """Gemma's norm, which scales by 1 + weight, has no `variance_epsilon`."""
    parts = hasattr(layer, "weight") and hasattr(layer, "variance_epsilon")
    return parts and type(layer).__name__.endswith("RMSNorm")
