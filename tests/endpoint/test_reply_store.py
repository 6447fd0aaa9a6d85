import errno
import fcntl
import json
import os
import subprocess
import sys
import threading
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from probcoupling.endpoint import reply_store
from probcoupling.endpoint.client import ask_all, is_stored
from probcoupling.errors import InputError
from testbed.chat_server import KEY_VARIABLE, MODEL, serve
from tests.endpoint.echo import echo, request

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


def record(text):
    return {"limit": 1, "completion": {"choices": [{"message": {"content": text}}]}}


def test_a_write_torn_at_any_byte_costs_only_that_reply(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda file: None)
    with closing(reply_store.ReplyStore(tmp_path)) as store:
        path = store.path({})
        with store.claim(path) as (_, append):
            append(record("one"))
            first = path.stat().st_size
            append(record("Grünfeld\n"))
        whole = path.read_bytes()
        for cut in range(first, len(whole)):
            path.write_bytes(whole[:cut])
            with store.claim(path) as (_, append):
                append(record("three"))
            texts = [r["completion"]["choices"][0]["message"]["content"] for r in store.peek(path)]
            assert texts == ["one", "three"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda line: line.replace(b'\\"hello', b'\\"jello'),
        lambda line: line.replace(b'"completion"', b'"complexion"'),
        lambda line: line.replace(b'"choices"', b'"voices"'),
        lambda line: bytes(len(line)),
        lambda line: b"17",
        lambda line: b"\xff\xfe[",
    ],
)
def test_a_damaged_reply_is_named_kept_and_asked_for_again(damage, tmp_path, capsys):
    with serve(echo) as server:
        ask_all([request()], server.endpoint(), tmp_path)
        [entry] = tmp_path.rglob("*.jsonl")
        entry.write_bytes(damaged := damage(entry.read_bytes()))
        for _ in range(2):
            assert ask_all([request()], server.endpoint(), tmp_path)[0].value == "hello"
    assert len(server.received) == 2 and entry.read_bytes().startswith(damaged)
    assert f"{entry} has a damaged line" in capsys.readouterr().err


def test_a_read_only_store_is_read_and_nothing_new_is_paid_for(tmp_path, monkeypatch):
    def read_only(*args, **kwargs):  # File modes would not stop the root user.
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    with serve(echo) as server, serve(echo) as moved:
        ask_all([request()], server.endpoint(), tmp_path)
        monkeypatch.setattr(Path, "mkdir", read_only)
        assert ask_all([request()], moved.endpoint(), tmp_path)[0].value == "hello"
        with pytest.raises(InputError, match=r"Read-only file system. Make the folder writable"):
            ask_all([request("new")], server.endpoint(), tmp_path)
    assert len(server.received) == 1


def test_a_file_in_place_of_the_store_is_named_before_anything_is_paid_for(tmp_path):
    (tmp_path / "replies").touch()
    with serve(echo) as server, pytest.raises(InputError, match=r"replies.*Not a directory"):
        ask_all([request()], server.endpoint(), tmp_path)
    assert not server.received


@pytest.mark.parametrize("room", [0, 4 * reply_store.RESERVE_PER_REPLY + 3000])
def test_a_disk_that_fills_up_loses_no_paid_reply(room, tmp_path, monkeypatch):
    write, sizes, lock = reply_store._write, {}, threading.Lock()

    def write_to_small_disk(file, content):
        with lock:
            spare = sum(size for other, size in sizes.items() if not other.closed)
            free = room - spare - sum(path.stat().st_size for path in tmp_path.rglob("*.jsonl"))
            write(file, content[: max(free, 0)])
            if len(content) > free:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            if not str(file.name).endswith(".jsonl"):
                sizes[file] = len(content)

    requests = [request(str(n)) for n in range(40)]
    with serve(echo, delay=0.02) as server:
        with monkeypatch.context() as patch:
            patch.setattr(reply_store, "_write", write_to_small_disk)
            with pytest.raises(InputError, match=r"No space left on device. Free some space"):
                ask_all(requests, server.endpoint(concurrency=4), tmp_path)
        assert bool(server.received) == bool(room) and len(server.received) < 40
        ask_all(requests, server.endpoint(), tmp_path)
    assert len(server.received) == 40


def test_a_store_written_in_format_1_stays_readable(tmp_path):
    """If this fails, users would pay again for every reply that they have."""
    key = "583d684fe7825854feb2d541217b04c484a398ff2be50a3171397c05a5bb4cc9"
    entry = tmp_path / "replies" / key[:2] / f"{key}.jsonl"
    entry.parent.mkdir(parents=True)
    completion = {"choices": [{"message": {"content": '"from the store"'}}]}
    entry.write_text(json.dumps({"format": 1, "limit": 8192, "completion": completion}))
    with serve(echo) as server:
        assert ask_all([request()], server.endpoint(), tmp_path)[0].value == "from the store"
    assert is_stored(request(), server.endpoint(), tmp_path)
    assert not is_stored(request(top_logprobs=5), server.endpoint(), tmp_path)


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
