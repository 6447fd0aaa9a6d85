import itertools
from dataclasses import replace

import pytest

from probcoupling.endpoint.client import ask_all
from probcoupling.endpoint.preflight import check_endpoint
from probcoupling.endpoint.settings import Endpoint
from probcoupling.errors import InputError
from testbed.chat_server import BAD_REPLIES, KEY_VARIABLE, TRANSIENT, in_turn, serve
from tests.endpoint.echo import SECRET, echo, request


def test_answers_come_in_order_with_bounded_concurrency(tmp_path):
    texts = [f"text {n}" for n in range(24)]
    with serve(echo, delay=0.1) as server:
        answers = ask_all([request(t) for t in texts], server.endpoint(concurrency=4), tmp_path)
    assert [answer.value for answer in answers] == texts
    assert 1 < server.most_in_flight <= 4


def test_stored_replies_need_no_server_and_no_key(tmp_path, monkeypatch):
    with serve(echo) as server:
        first = ask_all([request()], server.endpoint(), tmp_path)
        elsewhere = server.endpoint(base_url=f"{server.url}/moved", retries=0, concurrency=1)
        assert ask_all([request()], elsewhere, tmp_path) == first
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        assert ask_all([request()], server.endpoint(base_url=None), tmp_path) == first
    assert ask_all([request()], server.endpoint(), tmp_path) == first
    assert len(server.completions) == 1


def test_what_changes_a_reply_changes_its_place_in_the_store(tmp_path):
    counter = itertools.count()
    requests = [
        request(),
        request("other"),
        request(replicate=1),
        request(temperature=0.5),
        request(max_tokens=5),
        request(schema={"type": "object"}),
    ]
    with serve(lambda body: str(next(counter))) as server:
        answers = ask_all(
            [*requests, request(), request(temperature=1)], server.endpoint(), tmp_path
        )
        assert len({answer.value for answer in answers}) == len(server.received) == 6
        ask_all([request()], server.endpoint(extra={"top_p": 0.9}), tmp_path)
        assert server.received[-1]["top_p"] == 0.9
        with pytest.raises(InputError):
            ask_all([request()], server.endpoint(model="another"), tmp_path)


@pytest.mark.parametrize("fault", TRANSIENT)
def test_transient_faults_are_retried_and_leave_no_trace(fault, tmp_path):
    with serve(echo, fault=in_turn(fault)) as server:
        [answer] = ask_all([request()], server.endpoint(timeout=1.0), tmp_path, reask=False)
    assert (answer.value, answer.faults, server.faults) == ("hello", (), [fault])


@pytest.mark.parametrize("fault", [fault for fault in TRANSIENT if fault != "429"])
def test_a_lasting_fault_is_an_error_and_not_an_answer(fault, tmp_path):
    with serve(echo, fault=in_turn(fault, fault)) as server:
        with pytest.raises(InputError, match="rerun resumes"):
            ask_all([request()], server.endpoint(timeout=0.5, retries=1), tmp_path)
        assert ask_all([request()], server.endpoint(), tmp_path)[0].value == "hello"


def test_bad_replies_are_asked_again_and_counted(tmp_path):
    with serve(echo, fault=in_turn(*BAD_REPLIES, "blocked")) as server:
        [answer] = ask_all([request()], server.endpoint(reasks=4), tmp_path)
    assert answer.value == "hello"
    assert answer.faults == ("cut off", "refused", "malformed", "refused")
    assert [reply.prompt_tokens for reply in answer.replies] == [1, 1, 1, 0, 1]


def test_reasks_are_bounded_and_a_rerun_pays_only_for_new_ones(tmp_path):
    with serve(lambda body: "{") as server:
        for reasks, reask, sent, read in [(2, False, 1, 1), (2, True, 3, 3), (2, True, 3, 3),
                                          (3, True, 4, 4), (0, True, 4, 1)]:  # fmt: skip
            [answer] = ask_all([request()], server.endpoint(reasks=reasks), tmp_path, reask=reask)
            assert (answer.value, len(server.received), len(answer.faults)) == (None, sent, read)
        [lenient] = ask_all([request(parse=lambda reply: reply.text)], server.endpoint(), tmp_path)
        assert (lenient.value, len(server.received)) == ("{", 4)


def test_a_higher_ceiling_asks_again_only_for_what_was_cut_off(tmp_path):
    def fault(body, number):
        return "truncated" if "long" in echo(body) and body["max_tokens"] < 100 else None

    requests = [request("short"), request("long")]
    with serve(echo, fault=fault) as server:
        low = ask_all(requests, server.endpoint(max_tokens=10, reasks=0), tmp_path)
        high = ask_all(requests, server.endpoint(max_tokens=100, reasks=0), tmp_path)
    assert [answer.value for answer in low + high] == ["short", None, "short", "long"]
    assert len(server.received) == 3


def test_fields_that_the_server_rejects_are_replaced(tmp_path):
    requests = [request(str(n), schema={"type": "object"}, max_tokens=7) for n in range(3)]
    with serve(echo, rejects=("max_tokens", "response_format")) as server:
        answers = ask_all(requests, server.endpoint(concurrency=1), tmp_path)
    assert [answer.value for answer in answers] == ["0", "1", "2"]
    assert server.received[0]["response_format"]["json_schema"]["schema"] == {"type": "object"}
    assert server.received[-1]["max_completion_tokens"] == 7
    assert len(server.received) == 3 + 2


def test_a_rejected_temperature_is_never_dropped_silently(tmp_path):
    with serve(echo, rejects=("temperature",)) as server, pytest.raises(InputError) as error:
        ask_all([request(temperature=0.3)], server.endpoint(), tmp_path)
    assert "'temperature' is not supported" in str(error.value)


@pytest.mark.parametrize(
    ("key", "model", "named"),
    [
        ("sk-wrong-and-made-up", "stand-in", f"{KEY_VARIABLE} was rejected"),
        ("", "stand-in", f"{KEY_VARIABLE} is not set"),
        ("sk-two\nlines", "stand-in", f"{KEY_VARIABLE} holds"),
        (SECRET, "misspelt", "misspelt"),
        (SECRET, "", "endpoint.model is not set"),
    ],
)
def test_a_wrong_key_or_model_fails_at_once(key, model, named, tmp_path, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, key)
    with serve(echo, key=SECRET) as server:
        endpoint = server.endpoint(model=model, concurrency=4)
        with pytest.raises(InputError, match=named) as error:
            ask_all([request(replicate=n) for n in range(200)], endpoint, tmp_path)
        assert len(server.received) <= 4
        with pytest.raises(InputError, match=named):
            check_endpoint(endpoint)
    assert "sk-" not in str(error.value)


def test_the_default_server_needs_a_key(monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE, raising=False)
    with serve(echo) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)  # where a request would go if one left
        with pytest.raises(InputError, match=f"{KEY_VARIABLE} is not set"):
            check_endpoint(server.endpoint(base_url=None))
    assert not server.received


def test_the_key_is_sent_but_neither_stored_nor_printed(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv(KEY_VARIABLE, f"{SECRET}\r\n")
    with serve(echo, key=SECRET) as server:
        check_endpoint(server.endpoint())
        assert ask_all([request()], server.endpoint(), tmp_path)[0].value == "hello"
    [entry] = tmp_path.rglob("*.jsonl")
    assert SECRET not in entry.read_text() + "".join(capfd.readouterr())


def test_a_wrong_address_is_named():
    with serve(echo) as server, pytest.raises(InputError, match=r"Not Found.*most end in /v1"):
        check_endpoint(server.endpoint(base_url=server.url.removesuffix("/v1")))


def test_replies_in_flight_are_stored_when_another_request_fails(tmp_path):
    def broken(reply):
        raise KeyError("a bug")

    requests = [request(str(n)) for n in range(30)]
    with serve(echo, delay=0.05) as server:
        endpoint = server.endpoint(concurrency=6)
        with pytest.raises(KeyError):
            ask_all([replace(requests[0], parse=broken), *requests[1:]], endpoint, tmp_path)
        assert len(server.received) < 30
        ask_all(requests, endpoint, tmp_path)
    assert len(server.received) == 30


@pytest.mark.parametrize(
    "settings",
    [
        {"key_variable": SECRET},
        {"base_url": f"http://me:{SECRET}@127.0.0.1/v1"},
        {"base_url": f"http://127.0.0.1/v1?key={SECRET}"},
        {"base_url": f"http://127.0.0.1/v1#{SECRET}"},
        {"base_url": f"http://me:{SECRET}/v1"},
        {"base_url": f"http://[{SECRET}]/v1"},
        {"base_url": "127.0.0.1:8000/v1"},
        {"concurrency": 0},
        {"timeout": float("nan")},
        {"reasks": -1},
        {"extra": {"stream": True}},
        {"extra": {"seed": 1}},
    ],
)
def test_bad_settings_are_named_and_keys_not_repeated(settings):
    with pytest.raises(InputError, match=f"^{next(iter(settings))}") as error:
        Endpoint(**settings)
    assert SECRET not in str(error.value)
