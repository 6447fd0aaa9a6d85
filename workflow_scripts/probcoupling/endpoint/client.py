"""Many requests at once, each answered from the store if it can be and paid for only if not."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from tqdm import tqdm

from probcoupling.endpoint.connection import Connection, Stopped
from probcoupling.endpoint.exchange import Answer, Reply, Request, Unusable, read_completion
from probcoupling.endpoint.reply_store import Record, ReplyStore
from probcoupling.endpoint.secrets import public_extra, reveal
from probcoupling.endpoint.served_model import ServedModel
from probcoupling.endpoint.settings import Endpoint

T = TypeVar("T")


def ask_all(
    requests: Sequence[Request[T]],
    endpoint: Endpoint,
    store: Path,
    *,
    reask: bool = True,
    label: str = "requests",
) -> list[Answer[T]]:
    """An answer to each request, in order.

    A reply that its request cannot parse is asked for again, up to `endpoint.reasks` times. With
    `reask=False` the first reply stands, as it must where replies are samples to be counted.
    After an error or Ctrl-C nothing more is sent, and the replies in flight are still stored.
    """
    tries = 1 + (endpoint.reasks if reask else 0)
    with (
        closing(Connection(endpoint)) as connection,
        closing(ReplyStore(store, min(len(requests), endpoint.concurrency))) as replies,
    ):
        asker = _Asker(connection, replies, ServedModel(connection, store), tries)
        pool = ThreadPoolExecutor(endpoint.concurrency)
        try:
            futures = [pool.submit(asker.answer, request) for request in requests]
            for future in tqdm(as_completed(futures), label, len(futures), mininterval=1):
                with suppress(Stopped):  # The error that caused the stop is still to come.
                    future.result()
        finally:
            connection.stop.set()
            pool.shutdown(cancel_futures=True)
    return [future.result() for future in futures]


def ask_afresh(requests: Sequence[Request[Any]], endpoint: Endpoint) -> list[Reply]:
    """One new reply to each request, in turn. The store is neither read nor written."""
    with closing(Connection(endpoint)) as connection:
        return [
            read_completion(connection.send(request), request.max_tokens or endpoint.ceiling)
            for request in requests
        ]


def is_stored(request: Request[Any], endpoint: Endpoint, store: Path) -> bool:
    """Whether the store holds any reply to `request`. Nothing is sent."""
    replies = ReplyStore(store)
    return bool(replies.peek(replies.path(_identity(request, reveal(endpoint)))))


@dataclass(frozen=True)
class _Asker:
    connection: Connection
    store: ReplyStore
    served: ServedModel
    tries: int

    def answer(self, request: Request[T]) -> Answer[T]:
        if self.connection.stop.is_set():
            raise Stopped
        try:
            return self._answer(request)
        except BaseException:
            self.connection.stop.set()
            raise

    def _answer(self, request: Request[T]) -> Answer[T]:
        endpoint = self.connection.endpoint
        identity = _identity(request, endpoint)
        path = self.store.path(identity)
        limit = request.max_tokens or endpoint.ceiling
        answer = self._read(request, self.store.peek(path), limit)
        if self._is_settled(answer):
            return answer
        with self.store.claim(path) as (records, append):
            self.served.require_chosen({read_completion(r["completion"]).model for r in records})
            while not self._is_settled(answer := self._read(request, records, limit)):
                no_limit_set = request.max_tokens is None and endpoint.max_tokens is None
                starved = any(r.reasoned and r.ending == "cut off" for r in answer.replies)
                completion = self.connection.send(request, roomy=no_limit_set and starved)
                model = read_completion(completion).model
                if not model and self.served.name:  # An error that stands for a reply names none.
                    completion["model"] = self.served.name
                record = {
                    "request": identity | {"extra": public_extra(endpoint.extra)},
                    "limit": limit,
                    "completion": completion,
                }
                try:
                    self.served.notice(model)
                finally:
                    append(record)
                records.append(record)
        return answer

    def _is_settled(self, answer: Answer[Any]) -> bool:
        return len(answer.replies) > len(answer.faults) or len(answer.faults) == self.tries

    def _read(self, request: Request[T], records: list[Record], limit: int) -> Answer[T]:
        """The first usable reply among those that count."""
        replies: list[Reply] = []
        faults: list[str] = []
        for record in records:
            reply = read_completion(record["completion"], record["limit"])
            # Raising the endpoint's ceiling asks again only for what the old one had cut off.
            outgrown = reply.ending == "cut off" and record["limit"] < limit
            if len(replies) == self.tries or outgrown or not self.served.wrote(reply.model):
                continue
            replies.append(reply)
            try:
                value = request.parse(reply)
            except Unusable as fault:
                faults.append(str(fault))
            else:
                return Answer(value=value, replies=tuple(replies), faults=tuple(faults))
        return Answer(value=None, replies=tuple(replies), faults=tuple(faults))


def _identity(request: Request[Any], endpoint: Endpoint) -> dict[str, Any]:
    """What makes two requests the same. A new field must be absent wherever it is not used."""
    return {
        "model": endpoint.model,
        "extra": endpoint.extra,
        "messages": [dict(turn) for turn in request.messages],
        "temperature": float(request.temperature),
        "max_tokens": request.max_tokens,
        "schema": request.schema,
        "replicate": str(request.replicate),
        **({"top_logprobs": request.top_logprobs} if request.top_logprobs else {}),
    }
