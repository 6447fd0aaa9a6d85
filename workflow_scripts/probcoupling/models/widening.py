"""Float32's numbers in half its memory, for a checkpoint that was saved in 16 bits.

The matrices stay as they were saved, and each is widened for its product. Everything else in the
model is float32.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook
from transformers import PreTrainedModel

from probcoupling.models.kernels import linear_layer

_NARROW = {"BF16": torch.bfloat16, "F16": torch.float16}


def narrow_dtype(folder: Path) -> torch.dtype | None:
    """The 16-bit type that all of a checkpoint's matrices have, if there is one."""
    kinds = set()
    for path in folder.glob("*.safetensors"):
        with safe_open(path, "pt") as file:
            tensors = map(file.get_slice, file.keys())
            kinds |= {tensor.get_dtype() for tensor in tensors if len(tensor.get_shape()) == 2}
    return _NARROW.get(kinds.pop()) if len(kinds) == 1 else None


@contextmanager
def matrices_in(dtype: torch.dtype) -> Iterator[None]:
    """A model that is loaded inside this block gets its plain matrices in `dtype`."""

    def narrowed(layer: nn.Module, name: str, weight: nn.Parameter) -> nn.Parameter | None:
        empty = type(layer) in _FORWARDS and name == "weight" and weight.is_meta
        return nn.Parameter(weight.to(dtype)) if empty and weight.dtype != dtype else None

    with register_module_parameter_registration_hook(narrowed):  # type: ignore[arg-type]
        yield


def widen(model: PreTrainedModel) -> None:
    """Make a model that was loaded by `matrices_in` compute in float32.

    Some architectures use a matrix outside its layer, or round their states to its type. A short
    pass finds those, and they are converted whole.
    """
    layers = [layer for layer in model.modules() if type(layer) in _FORWARDS]
    for layer in layers:
        layer.forward = partial(_FORWARDS[type(layer)], layer)
    seen: set[torch.dtype] = set()

    def note(_: nn.Module, inputs: tuple, output: object) -> None:
        tensors = (*inputs, *(output if isinstance(output, tuple) else [output]))
        seen.update(t.dtype for t in tensors if isinstance(t, Tensor) and t.is_floating_point())

    hooks = [module.register_forward_hook(note) for module in model.modules()]
    try:
        with torch.no_grad():
            model(input_ids=torch.tensor([[3, 4]], device=model.device), use_cache=False)
    except RuntimeError:  # factors of two types
        seen.clear()
    for hook in hooks:
        hook.remove()
    if seen != {torch.float32}:
        for layer in layers:
            del layer.forward
        model.float()


def precision_of(model: PreTrainedModel) -> torch.dtype:
    """The type that `model` computes in, which `model.dtype` is not if the model is widened."""
    forward = vars(model.get_input_embeddings()).get("forward")
    return torch.float32 if getattr(forward, "func", None) is _embed else model.dtype


def _embed(layer: nn.Embedding, tokens: Tensor) -> Tensor:
    return nn.Embedding.forward(layer, tokens).float()


_FORWARDS: dict[type, Callable[..., Tensor]] = {nn.Linear: linear_layer, nn.Embedding: _embed}
