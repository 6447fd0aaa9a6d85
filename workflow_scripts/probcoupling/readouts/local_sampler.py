"""Replies from a local model, drawn from its plain next-token distribution.

`generate` is not used. It would apply the checkpoint's top-k, top-p and repetition penalty, read
the prompt again for every sample, and draw from one generator, so that a reply would depend on
what else is in its batch. Here each reply has a random stream of its own.
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from tqdm import tqdm

from probcoupling import streams
from probcoupling.errors import require
from probcoupling.readouts import protocol
from probcoupling.readouts.agreement import WHOLE, ReadoutEngine, choose_engine
from probcoupling.readouts.logits import Lookup
from probcoupling.readouts.parsing import opening_confidence, opening_letter
from probcoupling.readouts.plain import (
    BATCH_TOKENS,
    by_lookup,
    cache_name,
    evaluating,
    last_logits,
    watch,
)
from probcoupling.readouts.prompts import Prompt, Prompter
from probcoupling.readouts.protocol import Probe
from probcoupling.readouts.readout_file import Output, read_resuming, write_run
from probcoupling.readouts.sampled import SampledScorer, describe_unparsed, in_chunks
from probcoupling.readouts.scale import Scale, opening_value
from probcoupling.readouts.settings import Readout, Sampling
from probcoupling.readouts.token_tree import Ints

BATCH_REPLIES = 256


@dataclass(frozen=True, slots=True)
class LocalSample:
    """It goes on from `Answer:` or `Probability:`, so its opening is its answer."""

    text: str
    cut: bool

    def letter(self, shown_a: str, shown_b: str) -> str | None:
        return opening_letter(self.text, shown_a, shown_b, cut=self.cut)

    def confidence(self, scale: Scale) -> float | None:
        if scale:
            return opening_value(scale, self.text, cut=self.cut)
        return opening_confidence(self.text, cut=self.cut)


class _CachedBatch:
    """Prompts that are padded on the left, and then grow by a token at a time through a cache."""

    def __init__(self, model: Any, prompts: Sequence[Ints]) -> None:
        self._model, self._cache_name = model, cache_name(model)
        self._cache: Any = None
        width = max(map(len, prompts))
        self._ids, self._mask = (
            torch.tensor(np.stack([np.pad(row, (width - len(row), 0)) for row in rows])).to(
                model.device
            )
            for rows in (prompts, [np.ones_like(prompt) for prompt in prompts])
        )

    def logits(self) -> Tensor:
        """Of the next token in each row."""
        positions = (self._mask.cumsum(1) - 1).clamp(min=0)[:, -self._ids.shape[1] :]
        options = {"attention_mask": self._mask, "position_ids": positions, "use_cache": True}
        logits, output = last_logits(
            self._model, self._ids, 1, **options, **{self._cache_name: self._cache}
        )
        self._cache = output[self._cache_name]
        return logits[:, 0]

    def go_on(self, rows: list[int], tokens: list[int]) -> None:
        """From now on there is one row for each of `rows`, longer by its one of `tokens`."""
        if rows != list(range(len(self._mask))):
            self._cache.reorder_cache(torch.tensor(rows, device=self._mask.device))
        self._ids = torch.tensor(tokens, device=self._mask.device)[:, None]
        self._mask = torch.cat([self._mask[rows], torch.ones_like(self._ids)], dim=1)


class _WholeBatch:
    """The same for a model on which padding or a cache goes wrong: a whole pass for each token."""

    def __init__(self, model: Any, prompts: Sequence[Ints]) -> None:
        self._model, self._rows = model, [prompt.tolist() for prompt in prompts]

    def logits(self) -> Tensor:
        inputs = (torch.tensor([row], device=self._model.device) for row in self._rows)
        return torch.cat([last_logits(self._model, x, 1, use_cache=False)[0][0] for x in inputs])

    def go_on(self, rows: list[int], tokens: list[int]) -> None:
        self._rows = [[*self._rows[row], token] for row, token in zip(rows, tokens, strict=True)]


@dataclass(frozen=True)
class _BatchOnTrial:
    """Feeds a `_CachedBatch` given tokens, so that it can be compared with plain passes."""

    model: Any

    @torch.inference_mode()
    def predict(self, lookups: Sequence[Lookup], watched: Ints) -> list[np.ndarray]:
        # The rows start in reverse, so that the cache must be reordered.
        starts = [lookup.tokens[: lookup.positions[0] + 1] for lookup in reversed(lookups)]
        batch, rows = _CachedBatch(self.model, starts), list(reversed(range(len(lookups))))
        steps = []
        for tokens in np.array([lookup.following for lookup in lookups]).T:
            logits = batch.logits()[rows]
            columns, own = (torch.tensor(ids, device=logits.device) for ids in (watched, tokens))
            steps.append(watch(logits, columns, own))
            batch.go_on(rows, tokens.tolist())
            rows = sorted(rows)
        return by_lookup(self.model, torch.stack(steps, 1).unbind(), lookups)


BATCHED = ReadoutEngine("cached batches", evaluating, _BatchOnTrial)


class LocalSampler:
    def __init__(self, model: Any, tokenizer: Any, *, chat: bool, tokens: int) -> None:
        self._model, self._tokenizer, self._tokens = model, tokenizer, tokens
        self._prompter = Prompter(tokenizer, model.config, chat=chat)
        ends = [*np.atleast_1d(model.generation_config.eos_token_id), tokenizer.eos_token_id]
        self._ends = {int(token) for token in ends if token is not None}
        self.engine = WHOLE
        """How the model is run. `prepare` chooses it."""
        self.reasons: list[str] = []

    def prepare(self, items: Sequence[list[Probe]], readout: Readout) -> None:
        """Refuse what cannot be asked before anything is sampled, and choose an engine."""
        self._prompter.require_no_control_tokens(items, readout.texts)
        longest = 0
        for item in items:
            texts = self.show([query.prompt for query in protocol.foreseen_queries(item, readout)])
            tokens = max(self._prompter.tokenise(texts), key=len)
            self._prompter.require_room(tokens, f"prompt about {item[0].item}", self._tokens)
            longest = max(longest, len(tokens) + self._tokens)
        example = self._prompter.example()
        self.engine, self.reasons = choose_engine(self._model, example, [BATCHED], lambda: longest)

    def show(self, prompts: Sequence[Prompt]) -> list[str]:
        return self._prompter.render(prompts)

    def sample(self, prompts: Sequence[Prompt], count: int, stream: str) -> list[list[LocalSample]]:
        texts = self.show(prompts)
        ids = self._prompter.tokenise(texts)
        samples: list[list[LocalSample]] = [[] for _ in prompts]
        for batch in tqdm(list(self._batches(ids, count)), stream, mininterval=1):
            distinct, prompt_of = np.unique([prompt for prompt, _ in batch], return_inverse=True)
            uniforms = np.stack(
                [streams.stream(stream, texts[p], n).random(self._tokens) for p, n in batch]
            )
            with self.engine.mode(self._model):
                replies = self._continue([ids[p] for p in distinct], prompt_of.tolist(), uniforms)
            for (prompt, _), reply in zip(batch, replies, strict=True):
                text = self._tokenizer.decode(reply, skip_special_tokens=True)
                samples[prompt].append(LocalSample(text, cut=len(reply) == self._tokens))
        return samples

    def _batches(self, ids: list[Ints], count: int) -> Iterator[list[tuple[int, int]]]:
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
        self, prompts: list[Ints], prompt_of: list[int], uniforms: np.ndarray
    ) -> list[list[int]]:
        """The tokens of each reply, without its end token. Reply i follows `prompt_of[i]`."""
        kind: type[_CachedBatch | _WholeBatch] = (
            _CachedBatch if self.engine is BATCHED else _WholeBatch
        )
        batch = kind(self._model, prompts)
        replies: list[list[int]] = [[] for _ in prompt_of]
        running, rows = np.arange(len(replies)), prompt_of  # each running reply's row of the batch
        for step in range(self._tokens):
            tokens = _draw(batch.logits()[rows], uniforms[running, step])
            goes_on = [i for i, token in enumerate(tokens) if token not in self._ends]
            for i in goes_on:
                replies[running[i]].append(tokens[i])
            if not goes_on:
                break
            batch.go_on([rows[i] for i in goes_on], [tokens[i] for i in goes_on])
            running, rows = running[goes_on], list(range(len(goes_on)))
        return replies


def _draw(logits: Tensor, uniforms: np.ndarray) -> list[int]:
    """One token per row at temperature 1, by inverting the cumulative distribution."""
    cumulative = logits.float().softmax(-1).cumsum(-1, dtype=torch.float64)
    require(
        cumulative[:, -1].isfinite().all(),
        "The model's logits are not finite, so nothing can be sampled. Check its weights",
    )
    levels = torch.as_tensor(uniforms, device=logits.device)[:, None] * cumulative[:, -1:]
    return torch.searchsorted(cumulative, levels)[:, 0].tolist()


def write_sampled(
    sampler: LocalSampler,
    probes: pd.DataFrame,
    shown: pd.DataFrame | None,
    output: Output,
    *,
    readout: Readout,
    sampling: Sampling,
    seed: int,
) -> None:
    """Sample `probes` into the file of `output`. A job that was killed goes on where it was."""
    items = protocol.probes_by_item(probes, readout, shown)
    sampler.prepare(items, readout)
    name = f"sampled, {sampler.engine.name}"
    print(f"Readout engine: {name}.", *sampler.reasons, sep="\n", file=sys.stderr)
    ask = partial(SampledScorer(sampler, sampling, seed).ask, readout=readout)
    protocol.require_answers_on_scale(items, lambda own: map(ask, in_chunks(own)), readout)
    files = read_resuming(lambda chunks: map(ask, chunks), in_chunks(items), output, name)
    frames = [pd.read_parquet(file) for file in files]
    print(describe_unparsed(frames), file=sys.stderr)
    write_run(frames, output, name)
