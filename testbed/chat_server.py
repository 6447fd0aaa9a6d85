"""An OpenAI-compatible server on loopback that fails in the ways real ones do, on demand."""

import json
import random
import threading
import time
from contextlib import contextmanager

from probcoupling.endpoint.settings import Endpoint
from testbed.loopback import listen

MODEL = "stand-in"
KEY_VARIABLE = "PROBCOUPLING_TEST_KEY"
TRANSIENT = ("429", "500", "timeout", "hang-up", "garbled", "error-as-200")
"""Faults that bring no completion."""
BAD_REPLIES = ("truncated", "refusal", "bad-json")
"""Faults that bring a completion, paid for but useless."""


class Server:
    """`write(body)` is the model; `fault(body, number)` names a fault for the numbered request.

    `runs` is the model that the server reports, and `limit` a `TokenLimit`. A fault may also be a
    whole response, such as `error` gives.

    `rejects` holds request fields that get a 400, as they do from some real servers.
    `write` gives the reply's text, or fields of its choice: `message`, `finish_reason`, `logprobs`.
    """

    def __init__(
        self,
        write,
        *,
        fault=None,
        delay=0.0,
        key=None,
        rejects=(),
        hang=2.0,
        runs=f"{MODEL}-0001",
        limit=None,
    ):
        self.write, self.fault, self.delay = write, fault or (lambda body, number: None), delay
        self.key, self.rejects, self.hang = key, rejects, hang
        self.runs, self.limit = runs, limit
        self.headers = []
        self.url = None
        self.received = []
        self.faults = []
        self.completions = []
        self.most_in_flight = self._in_flight = 0
        self._lock = threading.Lock()

    def endpoint(self, **settings):
        defaults = {"model": MODEL, "base_url": self.url, "key_variable": KEY_VARIABLE}
        return Endpoint(**defaults | settings)

    def respond(self, handler):
        self.headers.append(dict(handler.headers))
        if handler.command == "GET":
            return 200, {"object": "list", "data": [{"id": MODEL, "root": self.runs}]}, {}
        body = json.loads(handler.rfile.read(int(handler.headers["Content-Length"])))
        with self._lock:
            number = len(self.received)
            self.received.append(body)
            self._in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self._in_flight)
        try:
            return self._refuse(handler, body) or self._complete(body, number)
        finally:
            with self._lock:
                self._in_flight -= 1

    def _refuse(self, handler, body):
        given = handler.headers["Authorization"].removeprefix("Bearer ")
        if not handler.path.endswith("/v1/chat/completions"):
            return 404, {"detail": f"Not Found: {handler.path}"}, {}
        if self.key is not None and given != self.key:
            return error(401, f"Incorrect API key provided: {given}.", "invalid_api_key")
        if body["model"] != MODEL:
            message = f"The model `{body['model']}` does not exist, or {given} has no access."
            return error(404, message, "model_not_found")
        for field in self.rejects:
            if field in body:
                advice = " Use 'max_completion_tokens' instead." if field == "max_tokens" else ""
                message = f"Unsupported parameter: '{field}' is not supported.{advice}"
                return error(400, message, "unsupported_parameter")
        return self.limit and self.limit.charge(body)

    def _complete(self, body, number):
        fault = self.fault(body, number)
        if isinstance(fault, tuple):
            return fault
        if fault:
            self.faults.append(fault)
        time.sleep(self.hang if fault == "timeout" else self.delay)
        match fault:
            case "429" | "500":
                return error(int(fault), "Try again later.", None, {"Retry-After-Ms": "10"})
            case "timeout" | "hang-up":
                return None
            case "garbled":
                return 200, b"<html>Bad gateway</html>", {}
            case "error-as-200":
                return error(200, "The upstream provider failed.", None)
            case "blocked":
                return error(400, "The prompt was filtered.", "content_filter")
        written = self.write(body)
        choice = written if isinstance(written, dict) else {"message": {"content": written}}
        message = {"role": "assistant", **choice["message"]}
        finish = choice.get("finish_reason", "stop")
        match fault:
            case "truncated":
                message["content"] = message["content"][: len(message["content"]) // 2]
                finish = "length"
            case "refusal":
                message |= {"content": None, "refusal": "I can't help with that."}
            case "bad-json":
                message["content"] = 'Sure! {"passages": [oops'
        completion = {
            "id": f"chatcmpl-{number}",
            "object": "chat.completion",
            "model": self.runs,
            "choices": [{**choice, "index": 0, "message": message, "finish_reason": finish}],
            "usage": {
                "prompt_tokens": sum(len(turn["content"].split()) for turn in body["messages"]),
                "completion_tokens": len((message["content"] or "").split()),
            },
        }
        self.completions.append(completion)
        return 200, completion, {}


class TokenLimit:
    """Tokens per minute, charged as OpenAI does: with all of `max_tokens`, used or not."""

    def __init__(self, tokens, *, minute=60.0, hints=True):
        self.tokens, self.minute, self.hints = tokens, minute, hints
        self.refusals = 0
        self._charges = []
        self._lock = threading.Lock()

    def charge(self, body):
        """None if the request may go ahead, else the response that turns it away."""
        wanted = body.get("max_tokens", 0) + len(json.dumps(body["messages"])) // 4
        if wanted > self.tokens:
            message = f"Request too large: Limit {self.tokens}, Requested {wanted}."
            return error(429, message, "rate_limit_exceeded")
        with self._lock:
            now = time.monotonic()
            self._charges = [(end, tokens) for end, tokens in self._charges if end > now]
            used = sum(tokens for _, tokens in self._charges)
            if used + wanted <= self.tokens:
                self._charges.append((now + self.minute, wanted))
                return None
            self.refusals += 1
            hint = {"Retry-After-Ms": str(1000 * (self._charges[0][0] - now))} if self.hints else {}
        message = f"Rate limit reached: Limit {self.tokens}, Used {used}, Requested {wanted}."
        return error(429, message, "rate_limit_exceeded", hint)


def error(status, message, code=None, headers=None):
    return status, {"error": {"message": message, "code": code}}, headers or {}


def at_random(share, faults=TRANSIENT + BAD_REPLIES):
    """A `fault` that strikes about `share` of the requests, taking the faults in turn."""

    def fault(body, number):
        return faults[number % len(faults)] if random.Random(number).random() < share else None

    return fault


def in_turn(*faults):
    """A `fault` that strikes the first requests, one fault each."""
    return lambda body, number: faults[number] if number < len(faults) else None


@contextmanager
def serve(write, *, port=0, **options):
    server = Server(write, **options)
    with listen(server.respond, port) as address:
        server.url = f"{address}/v1"
        yield server
