"""Replies from a model behind an OpenAI-compatible endpoint, through the store of replies."""

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import yaml

from probcoupling.endpoint.client import ask_all
from probcoupling.endpoint.connection import Connection
from probcoupling.endpoint.exchange import Reply, Request, read_completion
from probcoupling.endpoint.settings import Endpoint
from probcoupling.errors import require
from probcoupling.readouts.prompts import Prompt
from probcoupling.readouts.sampled.samples import Sample
from probcoupling.shipped import resource
from probcoupling.streams import stream_seed

VARIETY_REQUESTS = 6
FEWEST_DISTINCT = 3
"""Not 2: rounding can make a greedy server that batches requests give a second reply."""


class HostedSampler:
    def __init__(self, endpoint: Endpoint, store: Path, tokens: int) -> None:
        self._endpoint, self._store, self._tokens = endpoint, store, tokens
        self._texts = yaml.safe_load(resource("prompts/hosted.yaml").read_text(encoding="utf-8"))
        self.answered_by: set[str] = set()
        """The model's names in its replies: the nearest thing to a revision that an API has."""

    def show(self, prompts: Sequence[Prompt]) -> list[str]:
        return [json.dumps(self._messages(prompt), ensure_ascii=False) for prompt in prompts]

    def sample(self, prompts: Sequence[Prompt], count: int, stream: str) -> list[list[Sample]]:
        self._require_variety(stream_seed(stream, count, self._tokens, *self.show(prompts)))
        requests = [
            _request(messages, self._tokens, f"{stream}/{number}")
            for messages in map(self._messages, prompts)
            for number in range(count)
        ]
        replies = self._ask(requests, stream)
        self.answered_by |= {reply.model for reply in replies if reply.model}
        samples = [
            Sample("" if reply.ending == "refused" else reply.text, reply.ending == "cut off")
            for reply in replies
        ]
        return [samples[start : start + count] for start in range(0, len(samples), count)]

    def _messages(self, prompt: Prompt) -> list[dict[str, str]]:
        question, *rest = prompt.turns
        turns = (f"{question}\n{self._texts['instruction']}", *rest)
        return replace(prompt, turns=turns).messages()

    def _ask(self, requests: Sequence[Request[Reply]], label: str) -> list[Reply]:
        """Asking again after an unparsed reply would bias the sample, so the first one stands."""
        answers = ask_all(requests, self._endpoint, self._store, reask=False, label=label)
        return [answer.replies[0] for answer in answers]

    def _require_variety(self, batch: int) -> None:
        """Stop, before paying, at a server that decodes greedily, fixes its seed or caches.

        Its identical replies would read as certainty. The questions cannot reveal this, since a
        model may really be certain, so we send an open prompt. Each batch of questions has its
        own check: a stored batch then needs no server, and a new one relies on no old check.
        """
        messages = [{"role": "user", "content": self._texts["variety"]}]
        requests = [
            _request(messages, max(self._tokens, 24), f"{batch}/{number}")
            for number in range(VARIETY_REQUESTS)
        ]
        texts = {reply.text.strip() for reply in self._ask(requests, "does the server sample")}
        if len(texts) < FEWEST_DISTINCT:  # these may be stored, and the server repaired since
            with closing(Connection(self._endpoint)) as connection:
                texts = {read_completion(connection.send(r)).text.strip() for r in requests}
        model = self._endpoint.model
        require(
            any(texts),
            f"{model} wrote nothing within {self._tokens} tokens. If it reasons before it answers, "
            "raise sampling.tokens into the thousands, or turn reasoning off in endpoint.extra",
        )
        require(
            len(texts) >= FEWEST_DISTINCT,
            f"{model} is not sampling: {VARIETY_REQUESTS} requests for random words at temperature "
            f"1 got {len(texts)} distinct, so its answers would all look certain. Turn off greedy "
            "decoding, fixed seeds and response caches on the server. For `transformers serve`, "
            """set endpoint.extra to {generation_config: '{"do_sample": true, "top_k": 0}'}""",
        )


def _request(messages: list[dict[str, str]], tokens: int, replicate: str) -> Request[Reply]:
    return Request(
        messages=messages,
        parse=lambda reply: reply,
        temperature=1.0,
        max_tokens=tokens,
        replicate=replicate,
    )
