"""Many requests at once, each answered from the store if it can be and paid for only if not."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

from tqdm import tqdm

from probcoupling.endpoint import reply_store
from probcoupling.endpoint.connection import Connection
from probcoupling.endpoint.exchange import Answer, Reply, Request, Unusable, read_completion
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
    stop = threading.Event()

    def answer(request: Request[T]) -> Answer[T]:
        try:
            return _answer(request, connection, store, tries, stop)
        except BaseException:
            stop.set()
            raise

    with closing(Connection(endpoint)) as connection:
        pool = ThreadPoolExecutor(endpoint.concurrency)
        try:
            futures = [pool.submit(answer, request) for request in requests]
            for future in tqdm(as_completed(futures), label, len(futures), mininterval=1):
                future.result()
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
    return [future.result() for future in futures]


def ask_afresh(requests: Sequence[Request[Any]], endpoint: Endpoint) -> list[Reply]:
    """One new reply to each request, in turn. The store is neither read nor written."""
    with closing(Connection(endpoint)) as connection:
        return [read_completion(connection.send(request)) for request in requests]


def _answer(
    request: Request[T], connection: Connection, store: Path, tries: int, stop: threading.Event
) -> Answer[T]:
    identity = _identity(request, connection.endpoint)
    path = reply_store.entry_path(store, identity)
    limit = request.max_tokens or connection.endpoint.max_tokens

    def read(records: list[reply_store.Record]) -> tuple[Answer[T], bool]:
        answer = _first_usable(request, _replies(records, limit)[:tries])
        return answer, len(answer.replies) > len(answer.faults) or len(answer.faults) == tries

    answer, settled = read(reply_store.peek(path))
    if settled or stop.is_set():
        return answer
    with reply_store.claim(path) as (file, records):
        answer, settled = read(records)
        while not settled and not stop.is_set():
            records.append(
                {"request": identity, "limit": limit, "completion": connection.send(request)}
            )
            reply_store.append(file, records[-1])
            answer, settled = read(records)
    return answer


def _identity(request: Request[Any], endpoint: Endpoint) -> dict[str, Any]:
    """What makes two requests the same. Not the address: a cluster's server moves between nodes."""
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


def _replies(records: list[reply_store.Record], limit: int) -> list[Reply]:
    """Raising the endpoint's ceiling asks again only for what the old one had cut off."""
    replies = [(read_completion(record["completion"]), record["limit"]) for record in records]
    return [reply for reply, then in replies if reply.ending != "cut off" or then >= limit]


def _first_usable(request: Request[T], replies: list[Reply]) -> Answer[T]:
    faults: list[str] = []
    for reply in replies:
        try:
            value = request.parse(reply)
        except Unusable as fault:
            faults.append(str(fault))
        else:
            read = tuple(replies[: len(faults) + 1])
            return Answer(value=value, replies=read, faults=tuple(faults))
    return Answer(value=None, replies=tuple(replies), faults=tuple(faults))
