import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from probcoupling.endpoint.exchange import read_completion


def completion(message=None, usage=None, **choice):
    return {"choices": [{"message": message or {"content": "B"}, **choice}], "usage": usage}


@pytest.mark.parametrize(
    ("reason", "ending"),
    [
        *[(reason, "complete") for reason in ("stop", "STOP", "eos", "eos_token", "end_turn")],
        *[(reason, "cut off") for reason in ("length", "model_length", "MAX_TOKENS")],
        ("content_filter", "refused"),
        *[(reason, "broken off") for reason in ("error", "abort", "tool_calls", "unheard-of")],
    ],
)
def test_only_a_reply_that_ended_normally_has_an_answer(reason, ending):
    reply = read_completion(completion(finish_reason=reason))
    assert (reply.ending, reply.answer) == (ending, "B" if ending == "complete" else "")


def test_without_a_finish_reason_a_reply_that_used_every_token_is_cut_off():
    silent = completion(usage={"completion_tokens": 24})
    assert [read_completion(silent, limit).ending for limit in (24, 25)] == ["cut off", "complete"]


@pytest.mark.parametrize(
    "fields",
    [
        {"message": {"content": "B", "reasoning_content": "A?"}},
        {"message": {"content": "B", "reasoning": "A?"}},
        {"message": {"content": [{"type": "thinking"}, {"type": "text", "text": "B"}]}},
        {"message": {"content": "A?</think>B"}},
        {"usage": {"completion_tokens_details": {"reasoning_tokens": 64}}},
    ],
)
def test_reasoning_is_noticed_wherever_it_is_and_is_never_the_answer(fields):
    reply = read_completion(completion(**fields))
    assert (reply.answer, reply.reasoned) == ("B", True)
    assert not read_completion(completion()).reasoned


def test_log_probabilities_that_make_no_sense_count_as_none():
    def tokens(logprob):
        entry = {"token": "B", "logprob": logprob}
        return read_completion(completion(logprobs={"content": [entry]})).tokens

    assert [tokens(value)[0].logprob for value in (-0.5, None)] == [-0.5, -math.inf]
    assert tokens(0.7) == tokens("high") == tokens(math.nan) == ()


KEYS = ["choices", "message", "content", "type", "text", "prompt_tokens", "token", "logprob"]
JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner),
)


@given(JSON, JSON)
def test_any_json_is_a_reply_or_a_value_error(one, other):
    for anything in (one, completion({"content": one}, other), completion(logprobs=one)):
        try:
            reply = read_completion(anything)
        except ValueError:
            continue
        assert isinstance(reply.answer, str)
