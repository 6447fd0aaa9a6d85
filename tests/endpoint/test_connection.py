"""Rate limits, and the errors that must not stop a job."""

import math

import pytest

from probcoupling.endpoint.client import ask_all
from probcoupling.endpoint.preflight import check_endpoint
from probcoupling.endpoint.settings import ROOMY_CEILING, USUAL_CEILING
from probcoupling.errors import InputError
from testbed.chat_server import TokenLimit, error, in_turn, serve
from tests.endpoint.echo import echo, request

SCHEMA = {"type": "object"}
NO_ROOM = error(400, "Could not finish the message: max_tokens or model output limit was reached.")


def values(answers):
    return [answer.value for answer in answers]


def needs(tokens):
    return lambda body, number: NO_ROOM if body["max_tokens"] < tokens else None


@pytest.mark.parametrize("hints", [True, False])
def test_a_rate_limit_is_waited_out_and_spends_no_retries(hints, tmp_path, capsys):
    limit, texts = TokenLimit(20_000, minute=0.1, hints=hints), list("abcdef")
    with serve(echo, limit=limit) as server:
        answers = ask_all([request(text) for text in texts], server.endpoint(retries=0), tmp_path)
    assert values(answers) == texts and limit.refusals
    assert capsys.readouterr().err.count("Waiting for the rate limit") == 1


@pytest.mark.parametrize(
    "response",
    [
        error(429, "You exceeded your current quota, please check your billing details.", 429),
        error(200, "The provider is rate-limited.", 429),
        (429, b"<html>Slow down</html>", {"Retry-After": "soon"}),
    ],
)
def test_rate_limits_in_other_words_are_waited_out_too(response, tmp_path):
    with serve(echo, fault=in_turn(response, response)) as server:
        assert values(ask_all([request()], server.endpoint(retries=0), tmp_path)) == ["hello"]


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (error(429, "You exceeded your quota.", "insufficient_quota"), "credit is used up"),
        (error(402, "Pay first."), "credit is used up"),
        (error(429, "Daily limit.", None, {"Retry-After": "86400"}), "quota seems to be used up"),
        (error(429, "TPM: Limit 6000, Requested 8200."), r"never fit.*max_tokens \(now 8192\)"),
        (error(413, "Request too large."), "never fit"),
    ],
)
def test_a_limit_that_waiting_cannot_lift_stops_at_once(response, cause, tmp_path):
    with serve(echo, fault=lambda *_: response) as server, pytest.raises(InputError, match=cause):
        ask_all([request()], server.endpoint(), tmp_path)
    assert len(server.received) == 1


def test_an_error_ends_the_other_requests_waiting(tmp_path):
    """If it did not, this would take an hour."""
    faults = in_turn(error(429, "Later.", None, {"Retry-After": "3600"}), error(402, "Pay."))
    with serve(echo, fault=faults) as server, pytest.raises(InputError, match="Pay"):
        ask_all([request("a"), request("b")], server.endpoint(), tmp_path)


def test_the_preflight_passes_a_model_that_needs_room_to_reason():
    with serve(echo, fault=needs(1000)) as server:
        check_endpoint(server.endpoint())
    assert server.completions


def test_a_reply_cut_off_in_its_reasoning_gets_more_room_unless_a_ceiling_is_set(tmp_path):
    with serve(echo, fault=needs(USUAL_CEILING + 1)) as server:
        [capped] = ask_all([request("a")], server.endpoint(max_tokens=8192, reasks=1), tmp_path)
        [roomy] = ask_all([request("b")], server.endpoint(), tmp_path)
    assert (capped.value, roomy.value, roomy.faults) == (None, "b", ("cut off",))
    assert [body["max_tokens"] for body in server.received] == [8192] * 3 + [ROOMY_CEILING]


def test_a_server_that_has_no_more_room_is_asked_with_the_usual_ceiling(tmp_path):
    with serve(echo, fault=in_turn(NO_ROOM), limit=TokenLimit(30_000)) as server:
        assert values(ask_all([request()], server.endpoint(), tmp_path)) == ["hello"]
    assert [body["max_tokens"] for body in server.received] == [8192, ROOMY_CEILING, 8192]


def test_malformed_json_that_is_answered_with_400_is_asked_for_again(tmp_path):
    malformed = error(400, "Failed to generate JSON.", "json_validate_failed")
    with serve(echo, fault=in_turn(malformed)) as server:
        [answer] = ask_all([request(schema=SCHEMA)], server.endpoint(), tmp_path)
    assert (answer.value, answer.faults) == ("hello", ("malformed",))
    assert "response_format" in server.received[1]


@pytest.mark.parametrize("status", [400, 404, 422, 501])
def test_structured_output_may_be_refused_without_naming_it(status, tmp_path):
    def fault(body, number):
        return error(status, "This model cannot do that.") if "response_format" in body else None

    with serve(echo, fault=fault) as server:
        requests = [request(text, schema=SCHEMA) for text in "abc"]
        assert values(ask_all(requests, server.endpoint(concurrency=1), tmp_path)) == list("abc")
    assert len(server.received) == 3 + 1


def test_one_refusal_does_not_cost_later_requests_a_schema_that_has_worked(tmp_path):
    with serve(echo, fault=in_turn(None, error(400, "Bad generation."))) as server:
        requests = [request(text, schema=SCHEMA) for text in "abc"]
        assert values(ask_all(requests, server.endpoint(concurrency=1), tmp_path)) == list("abc")
    assert ["response_format" in body for body in server.received] == [True, True, False, True]


@pytest.mark.parametrize(("most", "status"), [(20, None), (5, 400), (0, 400), (0, 403), (0, 500)])
def test_log_probabilities_are_stored_as_far_as_the_server_gives_them(most, status, tmp_path):
    def write(body):
        top = [{"token": str(n), "logprob": -n - 1} for n in range(body.get("top_logprobs", 0))]
        content = top and [{"token": "0", "logprob": math.log(0.25), "top_logprobs": top}]
        return {"message": {"content": "0"}, "logprobs": {"content": content}}

    def fault(body, number):
        return error(status, "No logprobs.") if body.get("top_logprobs", 0) > most else None

    requests = [request(text, top_logprobs=20) for text in "abc"]
    with serve(write, fault=fault) as server:
        answers = ask_all(requests, server.endpoint(concurrency=1), tmp_path)
        assert ask_all(requests, server.endpoint(), tmp_path) == answers
        assert len(server.received) == 3 + {20: 0, 5: 1, 0: 2}[most]
        [plain] = ask_all([request("a")], server.endpoint(), tmp_path)
    for answer in answers:
        tokens = [(t.text, t.logprob, len(t.top)) for t in answer.replies[0].tokens]
        assert tokens == ([("0", math.log(0.25), most)] if most else [])
    assert not plain.replies[0].tokens


def test_numbers_and_truth_values_from_a_settings_file_are_not_sent_as_text(tmp_path):
    extra = {
        "top_p": "0.9",
        "chat_template_kwargs": {"think": "false"},
        "user": "007",
        "stop": ["1"],
        "stop_token_ids": ["1"],
    }
    with serve(echo) as server:
        ask_all([request()], server.endpoint(extra=extra), tmp_path)
    sent = {name: server.received[0][name] for name in extra}
    assert sent == extra | {
        "stop_token_ids": [1],
        "top_p": 0.9,
        "chat_template_kwargs": {"think": False},
    }
