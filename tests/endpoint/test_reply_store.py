import errno
import fcntl
import json
import subprocess
import sys
from collections import Counter

import pytest

from probcoupling.endpoint import reply_store
from probcoupling.endpoint.client import ask_all
from probcoupling.errors import InputError
from testbed.chat_server import KEY_VARIABLE, MODEL, serve
from tests.endpoint.test_client import echo, request

JOB = f"""
import json, pathlib, sys
from probcoupling.endpoint.client import ask_all
from probcoupling.endpoint.exchange import Request
from probcoupling.endpoint.settings import Endpoint

endpoint = Endpoint(
    model="{MODEL}", base_url=sys.argv[1], key_variable="{KEY_VARIABLE}", concurrency=4
)
requests = [
    Request(messages=[dict(role="user", content=str(n))], parse=lambda reply: reply.text)
    for n in range(20)
]
print("ready", flush=True)
input()
print(json.dumps([a.value for a in ask_all(requests, endpoint, pathlib.Path(sys.argv[2]))]))
"""


def test_jobs_that_want_the_same_replies_at_once_pay_once(tmp_path):
    with serve(echo, delay=0.1) as server:
        command = [sys.executable, "-c", JOB, server.url, str(tmp_path)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        jobs = [subprocess.Popen(command, **pipes) for _ in range(2)]
        assert [job.stdout.readline() for job in jobs] == ["ready\n"] * 2
        for job in jobs:
            print(file=job.stdin, flush=True)
        outputs = [json.loads(job.communicate()[0]) for job in jobs]
    assert outputs == [[f'"{n}"' for n in range(20)]] * 2
    assert Counter(map(echo, server.received)) == Counter(outputs[0])


def test_a_write_torn_at_any_byte_costs_only_that_reply(tmp_path):
    path = tmp_path / "entry.jsonl"
    with reply_store.claim(path) as (file, _):
        reply_store.append(file, {"n": 1})
        first = file.tell()
        reply_store.append(file, {"n": 2, "nested": {"text": "Grünfeld\n"}})
    whole = path.read_bytes()
    for cut in range(first, len(whole)):
        path.write_bytes(whole[:cut])
        with reply_store.claim(path) as (file, records):
            assert [record["n"] for record in records] == [1]
            reply_store.append(file, {"n": 3})
        assert [record["n"] for record in reply_store.peek(path)] == [1, 3]


def test_a_store_written_in_format_1_stays_readable(tmp_path):
    """If this fails, users would pay again for every reply that they have."""
    key = "583d684fe7825854feb2d541217b04c484a398ff2be50a3171397c05a5bb4cc9"
    entry = tmp_path / "replies" / key[:2] / f"{key}.jsonl"
    entry.parent.mkdir(parents=True)
    completion = {"choices": [{"message": {"content": '"from the store"'}}]}
    entry.write_text(json.dumps({"format": 1, "limit": 8192, "completion": completion}))
    with serve(echo) as server:
        assert ask_all([request()], server.endpoint(), tmp_path)[0].value == "from the store"


def test_an_unknown_format_stops_the_job_and_is_not_paid_for_again(tmp_path):
    with serve(echo) as server:
        ask_all([request()], server.endpoint(), tmp_path)
        [entry] = tmp_path.rglob("*.jsonl")
        entry.write_text(entry.read_text().replace('"format": 1', '"format": 2'))
        with pytest.raises(InputError, match="format 1"):
            ask_all([request()], server.endpoint(), tmp_path)
    assert len(server.received) == 1


def test_a_file_system_without_locks_still_keeps_replies(tmp_path, monkeypatch):
    def unsupported(*args):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    with serve(echo) as server:
        for _ in range(2):
            assert ask_all([request()], server.endpoint(), tmp_path)[0].value == "hello"
    assert len(server.received) == 1
