"""Run a transformers model, with its own layers, over the nodes of a token tree."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, PreTrainedModel

from probcoupling.errors import require
from probcoupling.models.kernels import attention_kernels, faster_forwards
from probcoupling.readouts.tree_attention import TreeAttention

ARCHITECTURES = (
    "gemma2",
    "gemma3_text",
    "gpt2",
    "gpt_neox",
    "llama",
    "mistral",
    "olmo2",
    "olmo3",
    "qwen2",
    "qwen3",
    "qwen3_moe",
    "smollm3",
)
"""The values of `model_type` that tests hold to plain forward passes. Others could be silently
wrong: in a tree, tokens may meet in attention only, and be placed by `position_ids` only."""

_IMPLEMENTATION = "token_tree"
_pass: ContextVar[tuple[TreeAttention, Tensor]] = ContextVar("pass")


def _attention(
    layer: torch.nn.Module, query: Tensor, key: Tensor, value: Tensor, _mask: None, **options: Any
) -> tuple[Tensor, None]:
    return _pass.get()[0](layer, query, key, value, **options), None


AttentionInterface.register(_IMPLEMENTATION, _attention)


def readable(model: Any) -> PreTrainedModel:
    """The transformers model inside `model`, with its adapter, if a tree would read it rightly."""
    if hasattr(model, "active_peft_config"):
        require(
            not model.active_peft_config.is_prompt_learning,
            "Exact readouts do not support adapters that learn a prompt. Use LoRA.",
        )
        model = model.get_base_model()
    require(
        model.config.model_type in ARCHITECTURES,
        f"Exact readouts do not support models of type {model.config.model_type!r}. Choose a model "
        f"of type {', '.join(ARCHITECTURES)}, or use sampled readouts.",
    )
    require(
        type(model.get_output_embeddings()) is torch.nn.Linear,
        "Exact readouts need a plain output head. Merge the adapter that changes it first.",
    )
    require(
        not any(weight.is_meta for weight in model.parameters()),
        f"{model.name_or_path} does not fit the GPUs of this job. Give it more or larger ones.",
    )
    return model


@contextmanager
def tree_mode(model: PreTrainedModel) -> Iterator[None]:
    """Inside this block `model` serves `read_nodes` only. Afterwards it is as it was."""
    modules = dict(model.named_modules())
    with ExitStack() as undo:
        undo.enter_context(attention_kernels())
        undo.callback(model.train, model.training)
        model.eval()
        config = model.config
        undo.callback(setattr, config, "_attn_implementation", config._attn_implementation)
        config._attn_implementation = _IMPLEMENTATION
        last_mlp = [module for name, module in modules.items() if name.endswith(".mlp")][-1]
        undo.enter_context(last_mlp.register_forward_pre_hook(_take_read_nodes))
        undo.enter_context(last_mlp.register_forward_hook(_put_read_nodes))
        for layer, forward in faster_forwards(model, model.device):
            layer.forward = forward
            undo.callback(delattr, layer, "forward")
        yield


def read_nodes(
    model: PreTrainedModel, tokens: Tensor, depths: Tensor, attention: TreeAttention, read: Tensor
) -> Tensor:
    """The final hidden states at the indices `read` of one pass over `tokens`."""
    reset = _pass.set((attention, read))
    try:
        output = model.base_model(
            input_ids=tokens[None], position_ids=depths[None], use_cache=False
        )
    finally:
        _pass.reset(reset)
    hidden = output.last_hidden_state[0]
    return hidden[read.to(hidden.device)]


# No later layer attends to what the last MLP computes, so only nodes that are read need it.
def _take_read_nodes(_: torch.nn.Module, inputs: tuple[Tensor]) -> Tensor:
    return inputs[0][:, _pass.get()[1].to(inputs[0].device)]


def _put_read_nodes(_: torch.nn.Module, _inputs: tuple[Tensor], output: Tensor) -> Tensor:
    attention, read = _pass.get()
    everywhere = output.new_zeros(1, len(attention), output.shape[-1])
    return everywhere.index_copy_(1, read.to(output.device), output)
