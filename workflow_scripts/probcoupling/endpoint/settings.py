"""Which OpenAI-compatible server to ask, and how hard to press it."""

import math
import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from probcoupling.errors import require

MAX_CONCURRENCY = 256
"""Each request in flight holds a socket and a file, and many systems allow 1,024 in all."""

_SET_BY_CLIENT = {
    "model", "messages", "temperature", "max_tokens", "max_completion_tokens", "response_format",
    "n", "stream",
}  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    model: str = ""
    """The model's name on the server. Replies are stored under it, whatever the address."""
    base_url: str | None = None
    """The server, e.g. http://127.0.0.1:8000/v1. None means OpenAI."""
    key_variable: str = "OPENAI_API_KEY"
    """The name of the environment variable that holds the key."""
    concurrency: int = 64
    """Requests in flight in each job."""
    timeout: float = 600.0
    """Seconds to wait for one reply."""
    retries: int = 8
    """Retries, with back-off, after a rate limit, a server error or a time-out."""
    reasks: int = 3
    """Further requests after a reply that is malformed, cut off or refused."""
    max_tokens: int = 8192
    """Ceiling on a reply, reasoning included, where a request sets no limit of its own."""
    extra: dict[str, Any] = field(default_factory=dict, hash=False)
    """More fields for every request, e.g. {reasoning_effort: low}."""

    def __post_init__(self) -> None:
        # These two messages leave the value out, as it may be a key put in the wrong place.
        require(
            re.fullmatch(r"[A-Z_][A-Z0-9_]*", self.key_variable),
            "key_variable must be the upper-case name of an environment variable, such as "
            "OPENAI_API_KEY, and never the key itself",
        )
        if self.base_url is not None:
            url = urlsplit(self.base_url)
            require(
                url.scheme in ("http", "https")
                and url.hostname
                and not url.query
                and "@" not in url.netloc,
                "base_url must look like http://127.0.0.1:8000/v1, with no password or query; "
                "a key belongs in the environment",
            )
        require(
            1 <= self.concurrency <= MAX_CONCURRENCY,
            f"concurrency must be from 1 to {MAX_CONCURRENCY}, not {self.concurrency}",
        )
        require(0 < self.timeout < math.inf, f"timeout must be above 0 s, not {self.timeout}")
        require(0 <= self.retries <= 100, f"retries must be from 0 to 100, not {self.retries}")
        require(0 <= self.reasks <= 20, f"reasks must be from 0 to 20, not {self.reasks}")
        require(self.max_tokens >= 1, f"max_tokens must be at least 1, not {self.max_tokens}")
        clashes = sorted(_SET_BY_CLIENT & self.extra.keys())
        require(not clashes, f"extra cannot set {', '.join(clashes)}: the client does; remove it")
        require(
            "seed" not in self.extra,
            "extra cannot set seed: requests that are repeated on purpose would get one reply",
        )
