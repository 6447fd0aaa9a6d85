"""Keeping keys away from other servers, and secrets out of every file and message.

Any part of an address's path or of `extra` may be a secret, unless it is known to be none. When
settings are loaded, `conceal` moves those parts into the environment, which jobs inherit, and
leaves a hash in their place. Only the client calls `reveal`.
"""

import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from probcoupling.endpoint.settings import Endpoint
from probcoupling.errors import require
from probcoupling.hashing import digest

OPENAI = "https://api.openai.com/v1"
PUBLIC_FIELDS = {
    "chat_template_kwargs", "frequency_penalty", "generation_config", "logprobs", "min_p",
    "presence_penalty", "reasoning", "reasoning_effort", "repeat_penalty", "repetition_penalty",
    "service_tier", "stop", "thinking", "top_k", "top_logprobs", "top_p", "verbosity",
}  # fmt: skip
"""Fields of `extra` that say how a model decodes, which is worth a record and is no secret."""

_PUBLIC_SEGMENT = re.compile(r"|v\d+(beta\d*)?|api|openai|inference|chat|completions")
_STAND_IN = re.compile(r"hidden-([0-9a-f]{16})")
_VARIABLE = "PROBCOUPLING_HIDDEN_"


def address_of(endpoint: Endpoint) -> str:
    return endpoint.base_url or os.environ.get("OPENAI_BASE_URL") or OPENAI


def key_variable_of(endpoint: Endpoint) -> str | None:
    """Unless it is named, OPENAI_API_KEY goes only to OpenAI, or to OPENAI_BASE_URL if set."""
    if endpoint.key_variable:
        return endpoint.key_variable
    server, owner = urlsplit(address_of(endpoint)), urlsplit(address_of(Endpoint()))
    same = (server.scheme, server.netloc.lower()) == (owner.scheme, owner.netloc.lower())
    return "OPENAI_API_KEY" if same else None


def conceal(endpoint: Endpoint) -> Endpoint:
    """The endpoint as it may be written down. Its secrets go into this process's environment."""
    for secret in _secrets(endpoint.base_url or "", endpoint.extra):
        if not _is_stand_in(secret):
            os.environ[_VARIABLE + digest(secret, 16)] = json.dumps(secret)
    base_url = endpoint.base_url and public_address(endpoint.base_url)
    return replace(endpoint, base_url=base_url, extra=public_extra(endpoint.extra))


def reveal(endpoint: Endpoint) -> Endpoint:
    """The endpoint as the user gave it, whether or not it was concealed."""

    def restored(value: Any) -> Any:
        if not _is_stand_in(value):
            return value
        variable = _VARIABLE + value.removeprefix("hidden-")
        require(
            variable in os.environ,
            f"The endpoint's settings hold `{value}`, which stands for a value that is never "
            "written down. Give the value itself in the settings, and run the job with snakemake",
        )
        return json.loads(os.environ[variable])

    base_url = endpoint.base_url and "/".join(map(restored, endpoint.base_url.split("/")))
    extra = {name: restored(value) for name, value in endpoint.extra.items()}
    return replace(endpoint, base_url=base_url, extra=extra)


def public_address(address: str) -> str:
    url = urlsplit(address)
    path = [s if _PUBLIC_SEGMENT.fullmatch(s) else _stand_in(s) for s in url.path.split("/")]
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{'/'.join(path)}"


def public_extra(extra: Mapping[str, Any]) -> dict[str, Any]:
    return {k: value if k in PUBLIC_FIELDS else _stand_in(value) for k, value in extra.items()}


def without_secrets(text: str, endpoint: Endpoint, key: str) -> str:
    """A server's words, which may quote the request. `endpoint` is the revealed one."""
    secrets = [key, *_texts(list(_secrets(address_of(endpoint), endpoint.extra)))]
    # A server may quote only the token of "Bearer token", or quote a value with escapes.
    words = {
        form
        for secret in secrets
        for word in (secret, *secret.split())
        for form in (word, json.dumps(word)[1:-1], repr(word)[1:-1])
    }
    for word in sorted(words, key=len, reverse=True):
        if len(word) >= 4 or (word and word == key):
            text = text.replace(word, "[hidden]")
    return text


def _secrets(address: str, extra: Mapping[str, Any]) -> Iterator[Any]:
    yield from (s for s in urlsplit(address).path.split("/") if not _PUBLIC_SEGMENT.fullmatch(s))
    yield from (value for name, value in extra.items() if name not in PUBLIC_FIELDS)


def _texts(value: Any) -> list[str]:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [text for inner in value for text in _texts(inner)]
    return [str(value)]


def _is_stand_in(value: Any) -> bool:
    return isinstance(value, str) and bool(_STAND_IN.fullmatch(value))


def _stand_in(value: Any) -> str:
    return value if _is_stand_in(value) else f"hidden-{digest(value, 16)}"
