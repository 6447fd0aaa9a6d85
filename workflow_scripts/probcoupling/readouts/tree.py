"""Run a model's own layers over a token tree, so that what prompts share is computed once.

This is right only if tokens meet in attention alone and are placed by `position_ids` alone.
`agreement.py` finds out whether that holds for a model.
"""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from threading import Lock
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel

from probcoupling.models.kernels import soft_cap, use_faster_forwards
from probcoupling.readouts.logits import Lookup
from probcoupling.readouts.plain import (
    LOGIT_ROWS,
    by_lookup,
    evaluating,
    float32_logits,
    inner_model,
    watch,
)
from probcoupling.readouts.token_tree import Growth, Ints, TokenTree
from probcoupling.readouts.tree_attention import MaskRule, Memory, TreeAttention, upload


@dataclass(frozen=True, kw_only=True)
class TreeLimits:
    """The sizes that bound memory. They change results by rounding only."""

    memory_bytes: int
    """The keys and values that one tree should hold."""
    pass_tokens: int
    """Tokens in one forward pass."""
    block: int
    """Tokens that attend together."""
    pass_pairs: int = 2**24
    """Tokens in one pass times the longest prompt, which is what attention needs room for."""
    logit_rows: int = LOGIT_ROWS


CPU_LIMITS = TreeLimits(memory_bytes=2**29, pass_tokens=1024, block=64)
_IMPLEMENTATION = "token_tree"
_launching = Lock()  # threads that take turns at every small operation slow each other down
_pass: ContextVar[tuple[TreeAttention, Tensor]] = ContextVar("pass")
"""The attention of the pass that is running, and the indices of the nodes that are read."""


def limits_for(model: PreTrainedModel) -> TreeLimits:
    """From the size of the GPUs, not from what is free on them, so that results can be repeated."""
    if model.device.type != "cuda":
        return CPU_LIMITS
    devices = {weight.device for weight in model.parameters() if weight.is_cuda}
    total = sum(torch.cuda.get_device_properties(device).total_memory for device in devices)
    spare = total - sum(weight.nbytes for weight in model.parameters())
    memory_bytes = min(max(spare // 8, 2**27), 2**32)
    return TreeLimits(
        memory_bytes=memory_bytes, pass_tokens=32768, pass_pairs=memory_bytes // 128, block=128
    )


class TreePasses:
    """Predicts with a model that is in `tree_mode`. Later calls reuse the nodes of earlier ones."""

    def __init__(self, model: Any, limits: TreeLimits) -> None:
        self._model, self._limits = inner_model(model), limits
        self._tree = TokenTree()
        self._memory: Memory = {}

    @torch.inference_mode()
    def predict(self, lookups: Sequence[Lookup], watched: Ints) -> list[np.ndarray]:
        return by_lookup(self._model, self.grow(lookups, watched)[0], lookups)

    def fork(self) -> "TreePasses":
        """Passes that go on from the nodes of these, and leave these as they are."""
        forked = TreePasses(self._model, self._limits)
        forked._tree, forked._memory = copy.deepcopy(self._tree), dict(self._memory)
        return forked

    def grow(self, lookups: Sequence[Lookup], watched: Ints) -> tuple[list[Tensor], Growth]:
        """The rows of `predict` in parts, with gradients if those are on, and the new nodes.

        Each layer of the model is given the new nodes in their order, in one pass or several.
        """
        growth = self._tree.add(
            [lookup.needed for lookup in lookups], [lookup.positions[0] for lookup in lookups]
        )
        nodes = [
            path[position] - growth.start
            for lookup, path in zip(lookups, growth.paths, strict=True)
            for position in lookup.positions
        ]
        read, rows = np.unique(nodes, return_inverse=True)
        head = self._model.get_output_embeddings()
        device, step = head.weight.device, self._limits.logit_rows
        hidden = self._hidden_states(growth, read).to(device)[upload(rows, device)]
        following = np.array([token for lookup in lookups for token in lookup.following])
        columns, own = upload(watched, device), upload(following, device)
        parts = [
            watch(self._finished(float32_logits(head, states)), columns, tokens)
            for states, tokens in zip(hidden.split(step), own.split(step), strict=True)
        ]
        return parts, growth

    def _finished(self, logits: Tensor) -> Tensor:
        """What Cohere's, Granite's and Gemma's models do to the output of their heads."""
        config = self._model.config.get_text_config()
        scale = getattr(config, "logit_scale", None) or 1 / getattr(config, "logits_scaling", 1)
        scaled = logits if scale == 1 else logits.mul_(scale)
        return soft_cap(scaled, getattr(config, "final_logit_softcapping", None))

    def _hidden_states(self, growth: Growth, read: Ints) -> Tensor:
        """The final hidden states of the new nodes `read`, from passes of a bounded size."""
        limits, count = self._limits, len(growth.tokens)
        longest = max(map(len, growth.paths))
        most = max(min(limits.pass_tokens, limits.pass_pairs // longest), limits.block)
        blocks = -(-count // limits.block)
        passes = -(-blocks // (most // limits.block))
        size = -(-blocks // passes) * limits.block  # equal passes: a short last one would be slow
        hidden = []
        for start in range(0, count, size):
            span = slice(start, min(start + size, count))
            here = read[(read >= span.start) & (read < span.stop)] - start
            # A mixture-of-experts layer cannot take zero tokens.
            arrays = (
                growth.tokens[span],
                growth.depths[growth.start :][span],
                here if len(here) else np.zeros(1, np.int64),
            )
            tokens, depths, wanted = (upload(array, self._model.device) for array in arrays)
            attention = TreeAttention(growth, span, limits.block, self._memory)
            with _launching:
                hidden.append(self._one_pass(tokens, depths, attention, wanted)[: len(here)])
        return torch.cat(hidden)

    def _one_pass(
        self, tokens: Tensor, depths: Tensor, attention: TreeAttention, read: Tensor
    ) -> Tensor:
        # Llama 4's text model does not name the part below its head as its base.
        model = self._model
        body = model.model if model.base_model is model else model.base_model
        reset = _pass.set((attention, read))
        try:
            output = body(
                input_ids=tokens[None],
                position_ids=depths[None],
                # Without a mask, transformers takes a jump in positions for a packed batch.
                attention_mask=tokens.new_ones(1, attention.positions),
                use_cache=False,
            )
        finally:
            _pass.reset(reset)
        hidden = output.last_hidden_state[0]
        return hidden[read.to(hidden.device)]


@contextmanager
def tree_mode(model: Any) -> Iterator[None]:
    """Inside this block `model` serves `TreePasses` only. Afterwards it is as it was."""
    inner = inner_model(model)
    if type(inner.get_output_embeddings()) is not nn.Linear:
        raise NotImplementedError("its output head is not a plain linear layer")
    if getattr(inner.config.get_text_config(), "attn_temperature_tuning", False):
        # Llama 4 does so only after thousands of tokens, which no comparison reaches.
        raise NotImplementedError("it scales a token's attention by its place in the pass")
    with evaluating(inner, _IMPLEMENTATION) as undo:
        mlps = [part for name, part in inner.get_decoder().named_modules() if name.endswith(".mlp")]
        for last in mlps[-1:]:
            undo.enter_context(last.register_forward_pre_hook(_take_read_nodes))
            undo.enter_context(last.register_forward_hook(_put_read_nodes))
        use_faster_forwards(inner, inner.device, undo)
        yield


def _attention(
    layer: nn.Module, query: Tensor, key: Tensor, value: Tensor, attention_mask: Any, **options: Any
) -> tuple[Tensor, None]:
    """What the tree cannot follow is refused here, as it may matter on long prompts only."""
    tensors = {name for name, option in options.items() if isinstance(option, Tensor)}
    if unknown := tensors - {"position_ids", "cache_position", "s_aux"}:
        raise NotImplementedError(f"its attention takes {', '.join(sorted(unknown))}")
    if not isinstance(attention_mask, MaskRule):
        raise NotImplementedError("it makes its own attention mask")
    return _pass.get()[0](layer, query, key, value, attention_mask, **options), None


def _mask(*, mask_function: Any, use_vmap: bool = False, **_: Any) -> MaskRule:
    """In place of a mask, the layers get the rule that the model would have made it from."""
    if use_vmap:
        raise NotImplementedError("it makes its own attention mask")
    return MaskRule(mask_function)


AttentionInterface.register(_IMPLEMENTATION, _attention)
AttentionMaskInterface.register(_IMPLEMENTATION, _mask)


# No later layer attends to what the last MLP computes, so only nodes that are read need it.
def _take_read_nodes(_: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    (states,) = inputs
    return states[:, _pass.get()[1].to(states.device)]


def _put_read_nodes(mlp: nn.Module, inputs: tuple[Tensor], output: Any) -> Any:
    if isinstance(output, tuple):  # gpt-oss also returns its router's scores
        return _put_read_nodes(mlp, inputs, output[0]), *output[1:]
    attention, read = _pass.get()
    everywhere = output.new_zeros(1, len(attention), output.shape[-1])
    return everywhere.index_copy_(1, read.to(output.device), output)
