"""How near the client comes to the ideal rate: 64 requests in flight, 0.5 s a reply.

The ideal is what a client with no overhead would take. The server runs in a process of its own,
and every reply is synced to a store under results/, as in a real run.
"""

import json
import multiprocessing
import tempfile
from multiprocessing.connection import Connection
from pathlib import Path

from benchmarks.measure import TABLE, Side, record, timed
from probcoupling.endpoint.client import ask_all
from probcoupling.endpoint.exchange import Request
from testbed.chat_server import serve

DELAY, IN_FLIGHT, REQUESTS = 0.5, 64, 2560
BIOGRAPHY = "A sentence of a biography, of about the usual length for one. " * 40


def write(body: dict) -> str:
    return json.dumps({"passages": [body["messages"][0]["content"][:300]] * 10})


def run_server(pipe: Connection) -> None:
    with serve(write, delay=DELAY) as server:
        pipe.send(server.endpoint(concurrency=IN_FLIGHT))
        pipe.recv()
        pipe.send(len(server.received))


def main() -> None:
    pipe, other_end = multiprocessing.Pipe()
    multiprocessing.Process(target=run_server, args=(other_end,), daemon=True).start()
    endpoint = pipe.recv()
    turns = [[{"role": "user", "content": f"{n} {BIOGRAPHY}"}] for n in range(REQUESTS)]
    requests = [Request(messages=turn, parse=lambda reply: reply.text) for turn in turns]
    TABLE.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=TABLE.parent) as store:
        seconds, answers = timed(lambda: ask_all(requests, endpoint, Path(store)))
        stored_seconds, stored = timed(lambda: ask_all(requests, endpoint, Path(store)))
    pipe.send("done")
    assert pipe.recv() == REQUESTS and stored == answers
    expected = [write({"messages": turn}) for turn in turns]
    record(
        Side([seconds]),
        Side([REQUESTS / IN_FLIGHT * DELAY]),
        sum(a.value != text for a, text in zip(answers, expected, strict=True)),
        case="requests",
        precision="none",
        model="stand-in server",
        peer="ideal rate",
        work=f"{REQUESTS} requests, {IN_FLIGHT} in flight, {DELAY} s a reply; "
        f"{stored_seconds:.1f} s again from the store",
    )


if __name__ == "__main__":
    main()
