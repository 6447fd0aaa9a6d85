"""One chat completion from the server: waiting, retrying, and saying why none came."""

import json
import os
import random
import re
import sys
import threading
import time
from collections.abc import Mapping
from typing import Any

import openai

from probcoupling.endpoint import secrets
from probcoupling.endpoint.exchange import Request, read_completion
from probcoupling.endpoint.failures import Failure, read_failure
from probcoupling.endpoint.settings import ROOMY_CEILING, Endpoint
from probcoupling.errors import InputError, require

Completion = dict[str, Any]
"""The JSON of a chat completion."""

PATIENCE = 90 * 60
"""Seconds for which a rate limit may let nothing through. A longer one is a used-up quota."""
FIRST_PAUSE = 0.5
"""Seconds before the first retry. Each further pause is twice as long, up to a fixed length."""
FEW_LOGPROBS = 5
"""How many of the likeliest tokens are listed by servers that refuse to list more."""

_RERUN = "Replies so far are stored, so a rerun resumes from here"
_PASSING = ("time-out", "unreachable", "server error", "no completion")
_AS_REPLIES: dict[str, dict[str, Any]] = {
    "blocked": {"message": {}, "finish_reason": "content_filter"},
    "out of tokens": {"message": {"reasoning": "(not sent)"}, "finish_reason": "length"},
    "malformed": {"message": {}, "finish_reason": "stop"},
}
"""Errors that are about one reply, each as the choice that other servers would have sent."""
_JSON_WORD = re.compile(r"true|false|-?(0|[1-9]\d*)(\.\d+)?")


class Stopped(Exception):
    """The connection was told to stop before a request got through."""


class Connection:
    """Shared by threads. It opens on first use, so that stored replies need no key or server."""

    def __init__(self, endpoint: Endpoint, patience: float = PATIENCE) -> None:
        require(
            endpoint.model, "endpoint.model is not set. Set it to the model's name on the server"
        )
        self.endpoint = secrets.reveal(endpoint)
        self.address = secrets.public_address(secrets.address_of(self.endpoint))
        """The server's address, fit for a message."""
        self.stop = threading.Event()
        """Once this is set, nothing more is sent and all waiting ends."""
        self._patience = patience
        self._key_variable = secrets.key_variable_of(self.endpoint)
        self._key = os.environ.get(self._key_variable or "", "").strip()
        self._client: openai.OpenAI | None = None
        self._lock = threading.Lock()
        self._limit_field = "max_tokens"
        self._accepted: set[str] = set()
        self._refused: set[str] = set()
        self._last_reply = time.monotonic()
        self._last_notice = -float("inf")

    def close(self) -> None:
        if self._client is not None:
            self._client.close()

    def listed_models(self) -> list[str] | None:
        """What the server says it serves, which is free to ask. None if it does not say."""
        try:
            models = self._open().models.list(timeout=10).data
            return sorted(f"{model.id} {getattr(model, 'root', '')}" for model in models)
        except (openai.APIError, ValueError, TypeError, AttributeError):
            return None

    def send(self, request: Request[Any], *, roomy: bool = False) -> Completion:
        """Wait out rate limits and retry passing faults. Any other fault is an `InputError`."""
        faults = limited = 0
        while not self.stop.is_set():
            result = self._negotiate(request, roomy)
            if not isinstance(result, Failure):
                self._last_reply = time.monotonic()
                return result
            if result.kind == "rate limit" and self._worth_waiting(result):
                pause, limited = max(result.wait, _pause(limited, doublings=6)), limited + 1
            elif result.kind in _PASSING and faults < self.endpoint.retries:
                pause, faults = min(result.wait, 120) or _pause(faults, doublings=4), faults + 1
            else:
                raise InputError(self._explain(result))
            self.stop.wait(pause)
        raise Stopped

    def _worth_waiting(self, limit: Failure) -> bool:
        now = time.monotonic()
        if now + limit.wait - self._last_reply > self._patience:
            return False
        with self._lock:
            if now - self._last_notice > 60:
                self._last_notice = now
                notice = f"Waiting for the rate limit of {self.address}: {self._quote(limit.said)}"
                print(notice, file=sys.stderr)
        return True

    def _negotiate(self, request: Request[Any], roomy: bool) -> Completion | Failure:
        """Give up a request's options one by one until the server takes it.

        A refusal need not name its cause. So an option counts as refused, for later requests too,
        if the request got through as soon as it was left out and none ever got through with it.
        """
        wanted = {
            "room": roomy,
            "many logprobs": request.top_logprobs > FEW_LOGPROBS
            and "logprobs" not in self._refused,
            "logprobs": request.top_logprobs > 0,
            "schema": request.schema is not None,
        }
        options = [name for name, on in wanted.items() if on and name not in self._refused]
        given_up = None
        while True:
            fields = self._fields(request, options)
            result = self._post(fields)
            if not isinstance(result, Failure):
                self._accepted.update(options)
                if given_up and given_up not in self._accepted:
                    self._refused.add(given_up)
                return result
            if result.kind in _AS_REPLIES:
                return {"choices": [_AS_REPLIES[result.kind]]}
            if "max_tokens" in fields and _wants_other_limit(result):
                self._limit_field = "max_completion_tokens"
            elif options and _may_refuse_an_option(result, options):
                given_up = options.pop(0)
            else:
                return result

    def _fields(self, request: Request[Any], options: list[str]) -> dict[str, Any]:
        ceiling = ROOMY_CEILING if "room" in options else self.endpoint.ceiling
        fields = {
            "model": self.endpoint.model,
            "messages": [dict(turn) for turn in request.messages],
            "temperature": request.temperature,
            self._limit_field: request.max_tokens or ceiling,
            "extra_body": _typed(self.endpoint.extra),
        }
        if "schema" in options:
            fields["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "reply", "strict": True, "schema": request.schema},
            }
        if "logprobs" in options:
            most = request.top_logprobs if "many logprobs" in options else FEW_LOGPROBS
            fields |= {"logprobs": True, "top_logprobs": min(request.top_logprobs, most)}
        return fields

    def _post(self, fields: dict[str, Any]) -> Completion | Failure:
        try:
            response = self._open().chat.completions.with_raw_response.create(**fields)
        except openai.APIStatusError as error:
            return read_failure(error.status_code, error.response.text, error.response.headers)
        except openai.APIError as error:
            timed_out = isinstance(error, openai.APITimeoutError)
            return Failure("time-out" if timed_out else "unreachable")
        try:
            completion = json.loads(response.text)
            read_completion(completion)
        except ValueError:
            return read_failure(response.status_code, response.text, response.headers)
        return completion

    def _open(self) -> openai.OpenAI:
        with self._lock:
            if self._client is None:
                require(
                    self._key or self.endpoint.base_url,
                    f"{self._key_variable} is not set. Export your key under that name, "
                    "or set endpoint.base_url to a server of your own",
                )
                require(
                    self._key.isascii() and self._key.isprintable(),
                    f"{self._key_variable} holds characters that no key has. Export it again",
                )
                key = self._key or "none"
                # The library would fill these in from the environment, for any server.
                headers: dict[str, Any] = {"Authorization": f"Bearer {key}"}
                if self._key_variable is None:
                    headers |= {"OpenAI-Organization": openai.omit, "OpenAI-Project": openai.omit}
                self._client = openai.OpenAI(
                    api_key=key,
                    base_url=secrets.address_of(self.endpoint),
                    default_headers=headers,
                    timeout=self.endpoint.timeout,
                    max_retries=0,
                )
            return self._client

    def _explain(self, failure: Failure) -> str:
        server, model = self.address, f"endpoint.model ({self.endpoint.model!r})"
        words = self._quote(failure.said).rstrip(".")
        answered = f"{server} answered {failure.status}: {words}."
        match failure.kind:
            case "time-out":
                return (
                    f"{server} sent no reply within {self.endpoint.timeout:g} s. Raise "
                    f"endpoint.timeout or lower endpoint.concurrency. {_RERUN}"
                )
            case "unreachable":
                return (
                    f"Cannot reach {server}. Check endpoint.base_url, and that the server is up "
                    f"and this machine has a route to it. {_RERUN}"
                )
            case "no completion":
                return (
                    f"{server} did not answer with a chat completion, but with: {words}. "
                    f"Check endpoint.base_url. {_RERUN}"
                )
            case "server error":
                return f"{answered} Check the server and {model}. {_RERUN}"
            case "rate limit":
                return (
                    f"{answered} This limit lasts over {self._patience / 60:.0f} minutes, so a "
                    f"quota seems to be used up. Raise it, or wait until it is renewed. {_RERUN}"
                )
            case "quota":
                return f"{answered} The account's quota or credit is used up. Add to it. {_RERUN}"
            case "too large":
                return (
                    f"{answered} The request can never fit this limit, so waiting would not help. "
                    f"Lower endpoint.max_tokens (now {self.endpoint.ceiling}), which counts in "
                    f"full, or have the limit raised. {_RERUN}"
                )
            # Servers quote the key, or a part of it, when they reject it.
            case "bad key" if self._key_variable:
                state = "was rejected" if self._key else "is not set, and a key is needed"
                return f"{self._key_variable} {state} by {server}. Export a valid key"
        advice = f"Check {model}, endpoint.base_url (most end in /v1) and any setting that it names"
        if failure.status in (401, 403) and self._key_variable is None:
            advice = (
                "No key was sent, as OPENAI_API_KEY goes only to OpenAI unless you say otherwise. "
                "Set endpoint.key_variable to the environment variable with this server's key"
            )
        return f"{answered} {advice}"

    def _quote(self, text: str) -> str:
        return " ".join(secrets.without_secrets(text, self.endpoint, self._key).split())[:400]


def _pause(count: int, *, doublings: int) -> float:
    """Random, so that requests which were turned away together do not come back together."""
    return FIRST_PAUSE * 2 ** min(count, doublings) * random.uniform(0.5, 1)


def _wants_other_limit(failure: Failure) -> bool:
    both = "max_tokens" in failure.said and "max_completion_tokens" in failure.said
    return both and failure.kind == "rejected"


def _may_refuse_an_option(failure: Failure, options: list[str]) -> bool:
    if failure.kind == "server error":
        return bool(re.search("response_format|json_schema|logprobs", failure.said))
    return failure.kind == "rejected" or (failure.kind == "too large" and "room" in options)


def _typed(value: Any) -> Any:
    """Settings files keep every value as text, but a server wants `0.9` and `false` unquoted."""
    if isinstance(value, Mapping):
        return {name: inner if name == "stop" else _typed(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return list(map(_typed, value))
    if isinstance(value, str) and value in ("True", "False"):
        return value == "True"
    return json.loads(value) if isinstance(value, str) and _JSON_WORD.fullmatch(value) else value
