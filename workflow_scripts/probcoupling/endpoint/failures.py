"""What it means when a server sends no completion. Servers share few codes, so words count too."""

import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

Kind = Literal[
    "time-out", "unreachable", "server error", "no completion",
    "rate limit", "quota", "too large",
    "blocked", "out of tokens", "malformed",
    "bad key", "rejected",
]  # fmt: skip
"""Passing faults; limits; a reply's fault that is sent as an error; and faults of the request."""

_BLOCKED = ("content_filter", "content_policy_violation", "invalid_prompt")
_OUT_OF_TOKENS = re.compile(r"output limit was reached|max completion tokens reached", re.I)
# Not "exceeded your current quota", which Google also says of a limit per minute.
_QUOTA = re.compile(
    r"insufficient[ _](quota|balance|credit|funds)|billing_hard_limit|budget_exceeded"
    r"|exceeded_current_quota",
    re.I,
)
_LIMIT_AND_REQUEST = re.compile(r"Limit:? (\d+),(?: Used:? \d+,)? Requested:? ~?(\d+)", re.I)


@dataclass(frozen=True)
class Failure:
    kind: Kind
    status: int = 0
    said: str = ""
    """The server's own words, which may hold secrets."""
    wait: float = 0.0
    """Seconds after which the server says to try again."""


def read_failure(status: int, body: str, headers: Mapping[str, str]) -> Failure:
    """Classify a response that is not a chat completion."""
    error = _error_in(body)
    said = str(error.get("message") or error.get("detail") or body)
    codes = f"{error.get('code')} {error.get('type')}"
    if status == 200 and str(error.get("code")) == "429":  # A gateway passes on its provider's.
        status = 429
    return Failure(_kind(status, codes, said), status, said, _wait(headers))


def _kind(status: int, codes: str, said: str) -> Kind:
    if status == 401:
        return "bad key"
    if status == 402 or _QUOTA.search(f"{codes} {said}"):
        return "quota"
    if status in (413, 429):
        sizes = _LIMIT_AND_REQUEST.search(said)
        never_fits = int(sizes[2]) > int(sizes[1]) if sizes else "too large" in said.lower()
        return "too large" if never_fits or status == 413 else "rate limit"
    if any(code in _BLOCKED for code in codes.split()):
        return "blocked"
    if _OUT_OF_TOKENS.search(said):
        return "out of tokens"
    if "json_validate_failed" in codes:
        return "malformed"
    if status < 400:
        return "no completion"
    return (
        "server error" if status in (408, 409) or (status >= 500 and status != 501) else "rejected"
    )


def _error_in(body: str) -> Mapping[str, Any]:
    try:
        error = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    if isinstance(error, list) and error:
        error = error[0]
    if isinstance(error, dict):
        error = error.get("error", error)
    return error if isinstance(error, dict) else {"message": error}


def _wait(headers: Mapping[str, str]) -> float:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(KeyError, ValueError):
            if 0 < (seconds := float(headers[name]) * unit) < math.inf:
                return seconds
    return 0.0
