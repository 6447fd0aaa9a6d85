"""What is asked of an endpoint, and what comes back."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from probcoupling.endpoint.reasoning import final_answer, has_reasoning

T = TypeVar("T")
Ending = Literal["complete", "cut off", "refused", "broken off"]
"""A reply is cut off by a token limit, and broken off by anything else, such as a server error."""

_FINISH_REASONS: dict[Ending, tuple[str, ...]] = {
    "complete": ("stop", "stop_sequence", "end_turn", "eos", "eos_token"),
    "cut off": ("length", "max_tokens", "model_length"),
    "refused": ("content_filter", "refusal", "safety"),
}


class Unusable(Exception):
    """Raised by a request's `parse`. Its message is a short reason, under which it is counted."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Token:
    """One token of a reply, with natural logarithms of probabilities."""

    text: str
    logprob: float
    top: tuple[tuple[str, float], ...]
    """The likeliest tokens at this position, each with its log probability."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Reply:
    text: str
    """As the server sent it, with any reasoning that it left in. Empty if it sent none."""
    ending: Ending
    prompt_tokens: int
    completion_tokens: int
    model: str
    """What the server says answered: often a dated version of the model that was asked for."""
    reasoned: bool = False
    """Whether the model reasoned first: in the text, in a field of its own, or unseen."""
    tokens: tuple[Token, ...] = ()
    """Empty unless `Request.top_logprobs` asked for them and the server gave them."""

    @property
    def answer(self) -> str:
        """The text without its reasoning. Empty unless the reply is complete."""
        return final_answer(self.text) if self.ending == "complete" else ""


@dataclass(frozen=True, kw_only=True, slots=True)
class Request(Generic[T]):
    messages: Sequence[Mapping[str, str]]
    """Chat turns, each with `role` and `content`."""
    parse: Callable[[Reply], T]
    """Reads a reply or raises `Unusable`. It sees stored replies too, so it can change freely."""
    temperature: float = 1.0
    max_tokens: int | None = None
    """A limit that is part of the experiment. None leaves only the endpoint's ceiling."""
    replicate: int | str = 0
    """Tells apart requests that are the same on purpose. It is not sent."""
    schema: Mapping[str, Any] | None = None
    """A JSON schema with an object at its root, for servers that can enforce one."""
    top_logprobs: int = 0
    """How many of the likeliest tokens to list at each position. A server may give fewer."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Answer(Generic[T]):
    value: T | None
    """What `parse` made of the first usable reply; None if there was none."""
    replies: tuple[Reply, ...]
    """The replies that were read, in order, whether they came from the store or the server."""
    faults: tuple[str, ...]
    """Why each unusable reply was unusable."""


def read_completion(completion: Any, limit: float = math.inf) -> Reply:
    """The reply in a chat completion's JSON. `ValueError` if that is not what it is.

    `limit` is the token limit that the request had.
    """
    try:
        choice, usage = completion["choices"][0], completion.get("usage") or {}
        message = choice["message"]
        parts = message.get("content") or ""
        if not isinstance(parts, list):
            parts = [{"type": "text", "text": parts}]
        text = encodable("".join(part["text"] for part in parts if part["type"] == "text"))
        written = int(usage.get("completion_tokens") or 0)
        reasoning = message.get("reasoning_content") or message.get("reasoning") or ""
        return Reply(
            text=text,
            ending=_ending(choice, used_up=written >= limit),
            prompt_tokens=int(usage.get("prompt_tokens") or 0),
            completion_tokens=written,
            model=encodable(str(completion.get("model") or "")),
            reasoned=bool(
                str(reasoning).strip()
                or (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
                or any(part["type"] in ("thinking", "reasoning") for part in parts)
                or has_reasoning(text)
            ),
            tokens=_tokens(choice.get("logprobs")),
        )
    except (LookupError, TypeError, AttributeError, OverflowError) as error:
        raise ValueError("not a chat completion") from error


def _ending(choice: Mapping[str, Any], *, used_up: bool) -> Ending:
    if choice["message"].get("refusal"):
        return "refused"
    reason = str(choice.get("finish_reason") or "").lower()
    if not reason:  # Some servers never give one.
        return "cut off" if used_up else "complete"
    return next((end for end, known in _FINISH_REASONS.items() if reason in known), "broken off")


def _tokens(logprobs: Any) -> tuple[Token, ...]:
    """Log probabilities in any layout but OpenAI's count as none, and do not spoil the reply."""

    def pair(entry: Mapping[str, Any]) -> tuple[str, float]:
        # JSON has no infinity, so llama.cpp writes null for the logarithm of 0.
        logprob = -math.inf if entry["logprob"] is None else float(entry["logprob"])
        if not logprob <= 1e-3:
            raise ValueError("not a log probability")
        return encodable(entry["token"]), logprob

    try:
        return tuple(
            Token(text=text, logprob=logprob, top=tuple(map(pair, entry.get("top_logprobs") or ())))
            for entry in logprobs["content"]
            for text, logprob in [pair(entry)]
        )
    except (LookupError, TypeError, AttributeError, ValueError):
        return ()


def encodable(text: str) -> str:
    """JSON can hold half of a surrogate pair, which parquet cannot."""
    return text.encode(errors="replace").decode()
