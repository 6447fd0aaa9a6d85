"""One chat completion from the server, with its failures put in the user's terms."""

import json
import os
import threading
import time
from typing import Any

import openai

from probcoupling.endpoint.exchange import Request, read_completion
from probcoupling.endpoint.settings import Endpoint
from probcoupling.errors import InputError, require

_RERUN = "Replies so far are stored, so a rerun resumes from here"
_BLOCKED_PROMPT = ("content_filter", "content_policy_violation", "invalid_prompt")


class Connection:
    """Shared by threads. It opens on first use, so that stored replies need no key or server."""

    def __init__(self, endpoint: Endpoint) -> None:
        require(
            endpoint.model, "endpoint.model is not set. Set it to the model's name on the server"
        )
        self.endpoint = endpoint
        self._server = endpoint.base_url or "OpenAI's API"
        self._key = os.environ.get(endpoint.key_variable, "").strip()
        self._client: openai.OpenAI | None = None
        self._opening = threading.Lock()
        self._rejected: set[str] = set()

    def close(self) -> None:
        if self._client is not None:
            self._client.close()

    def send(self, request: Request[Any]) -> dict[str, Any]:
        """The completion's JSON. The `openai` client retries HTTP errors, but not a garbled 200."""
        for attempt in range(self.endpoint.retries + 1):
            time.sleep(min(0.25 * (2**attempt - 1), 8))
            try:
                body = self._post(request)
            except openai.APIError as error:
                if error.code in _BLOCKED_PROMPT:
                    return {"choices": [{"message": {}, "finish_reason": "content_filter"}]}
                raise InputError(self._explain(error)) from None
            try:
                completion = json.loads(body)
                read_completion(completion)
            except ValueError:
                continue
            return completion
        raise InputError(
            f"{self._server} did not answer with a chat completion, but with: {self._quote(body)}. "
            f"Check endpoint.base_url. {_RERUN}"
        )

    def _post(self, request: Request[Any]) -> str:
        """Send the fields that most servers honour, and learn which of them this one rejects."""
        while True:
            fields = self._fields(request)
            try:
                return self._open().chat.completions.with_raw_response.create(**fields).text
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                said = _complaint(error)
                if "max_tokens" in fields and _wants_other_limit(said):
                    self._rejected.add("max_tokens")
                elif "response_format" in fields and _wants_no_schema(said):
                    self._rejected.add("response_format")
                elif "logprobs" in fields and "logprobs" in said:
                    self._rejected.add("logprobs")
                else:
                    raise

    def _fields(self, request: Request[Any]) -> dict[str, Any]:
        limit = "max_completion_tokens" if "max_tokens" in self._rejected else "max_tokens"
        fields = {
            "model": self.endpoint.model,
            "messages": [dict(turn) for turn in request.messages],
            "temperature": request.temperature,
            limit: request.max_tokens or self.endpoint.max_tokens,
            "extra_body": self.endpoint.extra,
        }
        if request.schema is not None and "response_format" not in self._rejected:
            fields["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "reply", "strict": True, "schema": request.schema},
            }
        if request.top_logprobs and "logprobs" not in self._rejected:
            fields |= {"logprobs": True, "top_logprobs": request.top_logprobs}
        return fields

    def _open(self) -> openai.OpenAI:
        endpoint = self.endpoint
        with self._opening:
            if self._client is None:
                require(
                    self._key or endpoint.base_url,
                    f"{endpoint.key_variable} is not set. Export your key under that name, "
                    "or set endpoint.base_url to a server of your own",
                )
                require(
                    self._key.isascii() and self._key.isprintable(),
                    f"{endpoint.key_variable} holds characters that no key has. Export it again",
                )
                self._client = openai.OpenAI(
                    api_key=self._key or "none",
                    base_url=endpoint.base_url,
                    timeout=endpoint.timeout,
                    max_retries=endpoint.retries,
                )
            return self._client

    def _explain(self, error: openai.APIError) -> str:
        endpoint, server = self.endpoint, self._server
        if isinstance(error, openai.APITimeoutError):
            return (
                f"{server} sent no reply within {endpoint.timeout:g} s. Raise endpoint.timeout or "
                f"lower endpoint.concurrency. {_RERUN}"
            )
        if not isinstance(error, openai.APIStatusError):
            return (
                f"Cannot reach {server}. Check endpoint.base_url, and that the server is up and "
                f"this machine has a route to it. {_RERUN}"
            )
        status = error.status_code
        if status == 401:  # servers quote the key, or part of it, in this message
            state = "was rejected" if self._key else "is not set, and a key is needed"
            return f"{endpoint.key_variable} {state} by {server}. Export a valid key"
        said = f"{server} answered {status}: {self._quote(_complaint(error))}."
        if status == 429:
            return f"{said} Check your quota, or lower endpoint.concurrency. {_RERUN}"
        if status >= 500:
            return f"{said} Check the server and endpoint.model ({endpoint.model!r}). {_RERUN}"
        return (
            f"{said} Check endpoint.model ({endpoint.model!r}), endpoint.base_url (most end in "
            "/v1) and any setting that the server names"
        )

    def _quote(self, text: str) -> str:
        hidden = text.replace(self._key, "[key]") if self._key else text
        return " ".join(hidden.split())[:400]


def _complaint(error: openai.APIError) -> str:
    """The server's own words. `error.message` has them only if they came in OpenAI's layout."""
    body = error.body
    if isinstance(body, dict):
        body = body.get("message") or body.get("detail") or body
    return str(body or error.message)


def _wants_other_limit(complaint: str) -> bool:
    return "max_tokens" in complaint and "max_completion_tokens" in complaint


def _wants_no_schema(complaint: str) -> bool:
    return "response_format" in complaint or "json_schema" in complaint
