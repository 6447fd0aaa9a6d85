"""What is asked of an endpoint, and what comes back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

T = TypeVar("T")


class Unusable(Exception):
    """Raised by a request's `parse`. Its message is a short reason, under which it is counted."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Reply:
    text: str
    """Empty if the server sent none."""
    ending: Literal["complete", "cut off", "refused"]
    prompt_tokens: int
    completion_tokens: int
    model: str
    """What the server says answered: often a dated version of the model that was asked for."""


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


@dataclass(frozen=True, kw_only=True, slots=True)
class Answer(Generic[T]):
    value: T | None
    """What `parse` made of the first usable reply; None if there was none."""
    replies: tuple[Reply, ...]
    """The replies that were read, in order, whether they came from the store or the server."""
    faults: tuple[str, ...]
    """Why each unusable reply was unusable."""


def read_completion(completion: Any) -> Reply:
    """The reply in a chat completion's JSON. `ValueError` if that is not what it is."""
    try:
        choice = completion["choices"][0]
        message, finish = choice["message"], choice.get("finish_reason")
        usage = completion.get("usage") or {}
        content = message.get("content") or ""
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        refused = message.get("refusal") or finish == "content_filter"
        return Reply(
            text=encodable(content),
            ending="refused" if refused else "cut off" if finish == "length" else "complete",
            prompt_tokens=int(usage.get("prompt_tokens") or 0),
            completion_tokens=int(usage.get("completion_tokens") or 0),
            model=str(completion.get("model") or ""),
        )
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError("not a chat completion") from error


def encodable(text: str) -> str:
    """JSON can hold half of a surrogate pair, which parquet cannot."""
    return text.encode(errors="replace").decode()
