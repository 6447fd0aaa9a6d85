"""Run any causal model through its own forward pass, and an adapter through PEFT's."""

import copy
import inspect
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from probcoupling.errors import require
from probcoupling.models.kernels import (
    attention_kernels,
    linear_layer,
    needs_eager_attention,
    product,
    use_faster_forwards,
)
from probcoupling.readouts.logits import Lookup
from probcoupling.readouts.token_tree import Ints, common_length

BATCH_TOKENS = {"cpu": 8192, "cuda": 16384}
"""The tokens whose keys and values a batch holds at once."""
LOGIT_ROWS = 512
"""The positions whose logits exist at once."""
_TOKENS_PER_PASS = {"cpu": 48, "cuda": 512}
"""A pass takes about as long to start as so many tokens take to compute."""


def inner_model(model: Any) -> PreTrainedModel:
    """The transformers model inside a PEFT wrapper, with the adapter's layers still in it."""
    return model.get_base_model() if hasattr(model, "active_peft_config") else model


def cache_name(model: Any) -> str:
    """What the forward pass calls its cache, which differs by model and by transformers release."""
    taken = inspect.signature(inner_model(model).forward).parameters
    return next((name for name in ("cache", "cache_params") if name in taken), "past_key_values")


def last_logits(model: Any, ids: Tensor, count: int, **options: Any) -> tuple[Tensor, Any]:
    """The logits at the last `count` positions of `ids`, and the whole output."""
    if "logits_to_keep" in inspect.signature(inner_model(model).forward).parameters:
        options["logits_to_keep"] = count
    output = model(input_ids=ids, **options)
    return output.logits[:, -count:], output


def float32_logits(head: nn.Linear, states: Tensor) -> Tensor:
    """Logits near 20 that were rounded to bfloat16 would be off by up to 6% in probability."""
    if states.requires_grad:  # the products below give no gradient
        return linear_layer(head, states.float())
    if head.weight.is_cuda and states.dtype != torch.float32:
        logits = torch.mm(states, head.weight.T, out_dtype=torch.float32)
    else:
        logits = product(states.float(), head.weight.T)
    return logits if head.bias is None else logits.add_(head.bias)


def watch(logits: Tensor, watched: Tensor, following: Tensor) -> Tensor:
    """For each row of `logits`: the log probabilities of `watched`, then of its `following`."""
    log_p = logits.float().log_softmax(-1)
    return torch.cat([log_p[:, watched], log_p.gather(1, following[:, None])], 1)


def by_lookup(model: Any, parts: Sequence[Tensor], lookups: Sequence[Lookup]) -> list[np.ndarray]:
    """The rows of `parts`, which `watch` gave, on the host and cut between the lookups."""
    log_p = torch.cat(list(parts)).cpu().numpy().astype(np.float64)
    require(
        np.isfinite(np.exp(log_p)).all(),
        f"{inner_model(model).name_or_path or 'The model'} gave probabilities that are not finite. "
        "Check its weights; if they were trained here, lower the learning rate.",
    )
    return np.split(log_p, np.cumsum([len(lookup.positions) for lookup in lookups])[:-1])


@contextmanager
def evaluating(model: Any, attention: str | None = None) -> Iterator[ExitStack]:
    """Inside this block `model` is in evaluation mode, with the named `attention` if there is one.

    What is added to the stack that it yields is undone at its end.
    """
    with ExitStack() as undo:
        undo.enter_context(attention_kernels())
        for module in model.modules():
            if module.training:
                module.training = False
                undo.callback(setattr, module, "training", True)
        if attention:
            parts = (part for part in model.modules() if isinstance(part, PreTrainedModel))
            for config in (part.config for part in parts):
                before = config._attn_implementation
                undo.callback(setattr, config, "_attn_implementation_internal", before)
                config._attn_implementation_internal = attention
        yield undo


@contextmanager
def plain_mode(model: Any) -> Iterator[None]:
    """Inside this block `model` computes what it always does, but with logits in float32."""
    inner = inner_model(model)
    with evaluating(model, "eager" if needs_eager_attention(inner) else None) as undo:
        use_faster_forwards(inner, inner.device, undo, norms=False)
        if type(head := inner.get_output_embeddings()) is nn.Linear:
            undo.enter_context(head.register_forward_hook(_in_float32, prepend=True))
        yield


def _in_float32(head: nn.Linear, inputs: tuple[Tensor], logits: Tensor) -> Tensor:
    if logits.dtype == torch.float32:
        return logits
    states = inputs[0].flatten(0, -2).to(head.weight.device)
    return float32_logits(head, states).view(logits.shape).to(logits.device)


@dataclass(frozen=True)
class WholePasses:
    """One pass for each prompt, without a cache: the reference that all else is held to."""

    model: Any

    @torch.inference_mode()
    def predict(self, lookups: Sequence[Lookup], watched: Ints) -> list[np.ndarray]:
        parts = [_read_batch(self.model, [one], watched, 0, use_cache=False) for one in lookups]
        return by_lookup(self.model, [part for (part,) in parts], lookups)


class CachedPasses:
    """A start that prompts share is computed once, and their ends go on from its cache."""

    def __init__(self, model: Any, tokens_per_pass: int | None = None) -> None:
        self._model, self._cache_name = model, cache_name(model)
        self._device = inner_model(model).device
        self._tokens_per_pass = tokens_per_pass or _TOKENS_PER_PASS[self._device.type]

    @torch.inference_mode()
    def predict(self, lookups: Sequence[Lookup], watched: Ints) -> list[np.ndarray]:
        ordered = sorted(lookups, key=lambda lookup: lookup.needed.tobytes())
        parts = {id(lookup): part for lookup, part in self._read(ordered, watched, None, 0)}
        return by_lookup(self._model, [parts[id(lookup)] for lookup in lookups], lookups)

    def _read(
        self, lookups: list[Lookup], watched: Ints, cache: Any, done: int
    ) -> Iterator[tuple[Lookup, Tensor]]:
        """`lookups` are sorted, and `cache` holds the first `done` tokens of each of them."""
        rest = []
        for _, members in groupby(lookups, lambda lookup: lookup.tokens[done]):
            group = list(members)
            first_read = min(lookup.positions[0] for lookup in group)
            shared = min(common_length(group[0].needed, group[-1].needed), first_read)
            if (shared - done) * (len(group) - 1) >= self._tokens_per_pass:
                longer = self._extended(cache, group[0].tokens[done:shared])
                yield from self._read(group, watched, longer, shared)
            else:
                rest += group
        for batch in self._batches(rest):
            options = {"use_cache": cache is not None}
            if cache is not None:
                copies = options[self._cache_name] = copy.deepcopy(cache)
                copies.reorder_cache(torch.zeros(len(batch), dtype=torch.long, device=self._device))
            parts = _read_batch(self._model, batch, watched, done, **options)
            yield from zip(batch, parts, strict=True)

    def _extended(self, cache: Any, tokens: Ints) -> Any:
        """A pass changes the cache that it is given, so it gets a copy."""
        ids = torch.tensor(tokens[None], device=self._device)
        options = {self._cache_name: copy.deepcopy(cache), "use_cache": True}
        return last_logits(self._model, ids, 1, **options)[1][self._cache_name]

    def _batches(self, lookups: list[Lookup]) -> Iterator[list[Lookup]]:
        """Longest first, so that little is padding."""
        batch: list[Lookup] = []
        for lookup in sorted(lookups, key=lambda lookup: -len(lookup.needed)):
            grown = [*batch, lookup]
            width = len(grown[0].needed)
            kept = width - min(member.positions[0] for member in grown)
            too_long = len(grown) * width > BATCH_TOKENS[self._device.type]
            if batch and (too_long or len(grown) * kept > LOGIT_ROWS):
                yield batch
                grown = [lookup]
            batch = grown
        if batch:
            yield batch


def _read_batch(
    model: Any, lookups: Sequence[Lookup], watched: Ints, done: int, **options: Any
) -> list[Tensor]:
    """One pass over the tokens from `done` on. Padding comes last, so it needs no mask."""
    width = max(len(lookup.needed) for lookup in lookups)
    first = min(lookup.positions[0] for lookup in lookups)
    padded = [np.pad(one.needed, (0, width - len(one.needed)), "edge")[done:] for one in lookups]
    ids = torch.tensor(np.stack(padded), device=inner_model(model).device)
    logits, _ = last_logits(model, ids, width - first, **options)
    columns = torch.tensor(watched, device=logits.device)
    return [
        watch(
            own[[position - first for position in lookup.positions]],
            columns,
            torch.tensor(lookup.following, device=logits.device),
        )
        for own, lookup in zip(logits, lookups, strict=True)
    ]
