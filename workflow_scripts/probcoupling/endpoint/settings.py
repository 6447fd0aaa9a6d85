"""Which OpenAI-compatible server to ask, and how hard to press it."""

import math
import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from probcoupling.errors import require

MAX_CONCURRENCY = 256
"""Each request in flight holds a socket and a file, and many systems allow 1,024 in all."""

USUAL_CEILING = 8192
ROOMY_CEILING = 32_768
"""Not the usual one, because a server may charge the ceiling to its rate limit, used or not."""

_SET_BY_CLIENT = {
    "model", "messages", "temperature", "max_tokens", "max_completion_tokens", "response_format",
    "n", "stream",
}  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    model: str = ""
    """The model's name on the server. Replies are stored under it, whatever the address."""
    version: str | None = None
    """The model that replies must name. Needed only to choose between two under one `model`."""
    base_url: str | None = None
    """The server, e.g. http://127.0.0.1:8000/v1. None means OpenAI."""
    key_variable: str | None = None
    """The environment variable with the key. None: OPENAI_API_KEY for OpenAI, else no key."""
    concurrency: int = 64
    """Requests in flight in each job."""
    timeout: float = 600.0
    """Seconds to wait for one reply."""
    retries: int = 8
    """Retries, with back-off, after a server error or a time-out. A rate limit uses none."""
    reasks: int = 3
    """Further requests after a reply that is malformed, cut off or refused."""
    max_tokens: int | None = None
    """Ceiling on a reply, reasoning included, where a request sets no limit of its own.

    None means the usual ceiling, and the roomy one after a reply was cut off in its reasoning.
    """
    extra: dict[str, Any] = field(default_factory=dict, hash=False)
    """More fields for every request, e.g. {reasoning_effort: low}."""

    def __post_init__(self) -> None:
        # These two messages leave the value out, as it may be a key put in the wrong place.
        require(
            self.key_variable is None or re.fullmatch(r"[A-Z_][A-Z0-9_]*", self.key_variable),
            "key_variable must be the upper-case name of an environment variable, such as "
            "OPENAI_API_KEY, and never the key itself",
        )
        require(
            self.base_url is None or is_plain_address(self.base_url),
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
        require(
            self.max_tokens is None or self.max_tokens >= 1,
            f"max_tokens must be at least 1, not {self.max_tokens}",
        )
        clashes = sorted(_SET_BY_CLIENT & self.extra.keys())
        require(not clashes, f"extra cannot set {', '.join(clashes)}: the client does; remove it")
        require(
            "seed" not in self.extra,
            "extra cannot set seed: requests that are repeated on purpose would get one reply",
        )

    @property
    def ceiling(self) -> int:
        return self.max_tokens or USUAL_CEILING


def is_plain_address(address: str) -> bool:
    """Whether this is an http or https address with no password, query or fragment."""
    try:
        url = urlsplit(address)
        has_host = url.hostname and url.port != 0
    except ValueError:  # Its message would quote the address.
        return False
    return bool(
        url.scheme in ("http", "https")
        and has_host
        and not re.search(r"[?#\s]", address)
        and "@" not in url.netloc
    )
