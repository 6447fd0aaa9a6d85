"""Replies from a local model, drawn from its plain next-token distribution.

`generate` is not used. It would apply the checkpoint's top-k, top-p and repetition penalty, read
the prompt again for every sample, and draw from one generator, so that a reply would depend on
what else is in its batch. Here each reply has a random stream of its own.
"""

import inspect
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from probcoupling import streams
from probcoupling.errors import require
from probcoupling.readouts.prompts import Prompt, render
from probcoupling.readouts.sampled.samples import Sample

BATCH_REPLIES = 256
BATCH_TOKENS = {"cpu": 8192, "cuda": 16384}
"""Keys and values held at once, in tokens: replies x (longest prompt + longest reply)."""


class LocalSampler:
    def __init__(self, model: Any, tokenizer: Any, *, chat: bool, tokens: int) -> None:
        self._model, self._tokenizer, self._chat, self._tokens = model, tokenizer, chat, tokens
        ends = [*np.atleast_1d(model.generation_config.eos_token_id), tokenizer.eos_token_id]
        self._ends = {int(token) for token in ends if token is not None}
        renamed = "cache" in inspect.signature(model.forward).parameters  # within transformers 5
        self._cache_name = "cache" if renamed else "past_key_values"

    def show(self, prompts: Sequence[Prompt]) -> list[str]:
        return render(prompts, self._tokenizer, chat=self._chat)

    def sample(self, prompts: Sequence[Prompt], count: int, stream: str) -> list[list[Sample]]:
        texts = self.show(prompts)
        ids = self._tokenizer(texts, add_special_tokens=False)["input_ids"]
        longest, context = max(map(len, ids)), self._model.config.max_position_embeddings
        require(
            longest + self._tokens <= context,
            f"A prompt of {longest:,} tokens and a reply of {self._tokens:,} exceed the model's "
            f"context of {context:,}. Use fewer passages, shorter questions or fewer "
            "sampling.tokens",
        )
        samples: list[list[Sample]] = [[] for _ in prompts]
        for batch in tqdm(list(self._batches(ids, count)), stream, mininterval=1):
            distinct, prompt_of = np.unique([prompt for prompt, _ in batch], return_inverse=True)
            uniforms = np.stack(
                [streams.stream(stream, texts[p], n).random(self._tokens) for p, n in batch]
            )
            replies = self._continue([ids[p] for p in distinct], prompt_of, uniforms)
            for (prompt, _), reply in zip(batch, replies, strict=True):
                text = self._tokenizer.decode(reply, skip_special_tokens=True)
                samples[prompt].append(Sample(text, cut=len(reply) == self._tokens))
        return samples

    def _batches(self, ids: list[list[int]], count: int) -> Iterator[list[tuple[int, int]]]:
        """(prompt, sample number) pairs, longest prompts first, so that little is padding."""
        by_length = sorted(range(len(ids)), key=lambda prompt: -len(ids[prompt]))
        wanted = [(prompt, number) for prompt in by_length for number in range(count)]
        start = 0
        while start < len(wanted):
            width = len(ids[wanted[start][0]]) + self._tokens
            size = min(BATCH_REPLIES, max(1, BATCH_TOKENS[self._model.device.type] // width))
            yield wanted[start : start + size]
            start += size

    @torch.inference_mode()
    def _continue(
        self, prompts: list[list[int]], prompt_of: np.ndarray, uniforms: np.ndarray
    ) -> list[list[int]]:
        """The tokens of each reply, without its end token. Reply i follows `prompt_of[i]`."""
        device, width = self._model.device, max(map(len, prompts))
        ids = torch.tensor([[0] * (width - len(p)) + p for p in prompts], device=device)
        mask = torch.tensor([[0] * (width - len(p)) + [1] * len(p) for p in prompts], device=device)
        replies: list[list[int]] = [[] for _ in prompt_of]
        running = np.arange(len(replies))
        rows = torch.as_tensor(prompt_of, device=device)  # of the last pass, per running reply
        cache = None
        for step in range(self._tokens):
            output = self._model(
                input_ids=ids,
                attention_mask=mask,
                position_ids=(mask.cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :],
                use_cache=True,
                logits_to_keep=1,
                **{self._cache_name: cache},
            )
            tokens = _draw(output.logits[rows, -1], uniforms[running, step])
            goes_on = [i for i, token in enumerate(tokens) if token not in self._ends]
            for i in goes_on:
                replies[running[i]].append(tokens[i])
            if not goes_on:
                break
            cache = output[self._cache_name]
            if step == 0 or len(goes_on) < len(running):
                cache.reorder_cache(rows[goes_on])
            ids = torch.tensor([[tokens[i]] for i in goes_on], device=device)
            mask = torch.cat([mask[rows[goes_on]], torch.ones_like(ids)], dim=1)
            running, rows = running[goes_on], torch.arange(len(goes_on), device=device)
        return replies


def _draw(logits: torch.Tensor, uniforms: np.ndarray) -> list[int]:
    """One token per row at temperature 1, by inverting the cumulative distribution."""
    cumulative = logits.float().softmax(-1).cumsum(-1, dtype=torch.float64)
    require(
        cumulative[:, -1].isfinite().all(),
        "The model's logits are not finite, so nothing can be sampled. Check its weights",
    )
    levels = torch.as_tensor(uniforms, device=logits.device)[:, None] * cumulative[:, -1:]
    return torch.searchsorted(cumulative, levels)[:, 0].tolist()
