import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from probcoupling.data.passages import llm_replies
from probcoupling.data.passages.llm_replies import read_null, read_pair, read_passages
from probcoupling.endpoint.exchange import Reply, Unusable


def reply(text, ending="complete"):
    return Reply(text=text, ending=ending, prompt_tokens=0, completion_tokens=0, model="")


@pytest.mark.parametrize(
    "text",
    [
        '{"passages": ["One.", "Two."]}',
        '["One.", "Two."]',
        'Here are the [2] texts:\n```json\n{"passages": ["One.", " Two.\n"]}\n```\nEnjoy!',
        '{"sentences": ["One.", "Two.",],}',
        '{"name": "Anna", "results": ["One.", "Two."]}',
        '{"passage_1": "One.", "passage_2": "Two.",\n}',
        '{"passages": [{"sentence": "One."}, {"id": 2, "text": "Two."}]}',
        '<think>Maybe ["Draft."] will do.</think>{"passages": ["One.", "Two."]}',
        '[THINK]{"passages": ["Draft."]}[/THINK]{"passages": ["One.", "Two."]}',
        '{"passages": ["Draft."]}<|end|><|channel|>final<|message|>["One.", "Two."]',
        'A first try: {"passages": ["Draft."]}. Too few. So:\n{"passages": ["One.", "Two."]}',
        '{"passages": ["One.", "Two."]} As asked [1], these are {two} texts.',
        pytest.param("Check [a]. " * 500 + '["One.", "Two."]', id="long prose"),
    ],
)
def test_passages_as_models_write_them(text):
    assert read_passages(reply(text)) == ["One.", "Two."]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "I'm sorry, but I can't help with that.",
        '{"passages": []}',
        '{"passages": ["One.", "Tw',
        '{"passages": ["She said "no" to it."]}',
        '{"passages": [1, 2]}',
        '<think>Perhaps {"passages": ["Draft."]}',
        'Perhaps {"passages": ["Draft."]}. No:\n{"passages": ["One.", "Tw',
        '{"name": "Anna", "occupation": "chemist"}',
        pytest.param("[" * 20_000, id="nested"),
    ],
)
def test_what_holds_no_passages_is_malformed(text):
    with pytest.raises(Unusable, match="malformed"):
        read_passages(reply(text))


@pytest.mark.parametrize("ending", ["cut off", "refused", "broken off"])
def test_a_reply_that_did_not_end_well_is_unusable_even_if_it_parses(ending):
    with pytest.raises(Unusable, match=ending):
        read_passages(reply('["One."]', ending))


def test_biographies_are_matched_by_key_and_never_by_position():
    assert read_pair(reply('{"Version B": "b", "Version A": "a\n\na"}')) == ["a\n\na", "b"]
    assert read_null(reply('{"result": {"name": "Anna", "Biography": "text"}}')) == ["text"]
    for text in ('["a", "b"]', '{"version_a": "a"}', '{"version_a": "a", "version_b": " "}'):
        with pytest.raises(Unusable):
            read_pair(reply(text))


def test_half_a_surrogate_pair_cannot_poison_a_corpus():
    assert read_passages(reply(r'["Anna \ud83d"]')) == ["Anna ?"]


TEXTS = st.lists(st.text('ab"\\,[]{} \né', min_size=1).map(str.strip).filter(bool), min_size=1)


@given(TEXTS, st.booleans())
def test_texts_come_back_exactly_whatever_punctuation_they_hold(texts, comma):
    listed = json.dumps(texts)[:-1] + "," * comma + "]"
    assert read_passages(reply(f'Sure:\n{{"passages": {listed}}}')) == texts


@given(st.text('a1"\\,:[]{} '))
def test_any_text_is_read_or_unusable(text):
    for read in (read_pair, read_null, read_passages):
        try:
            texts = read(reply(text))
        except Unusable:
            continue
        assert texts and all(isinstance(text, str) for text in texts)


@pytest.mark.parametrize("name", ["PAIR_SCHEMA", "NULL_SCHEMA", "PASSAGES_SCHEMA"])
def test_schemas_meet_the_rules_of_strict_structured_output(name):
    schema = getattr(llm_replies, name)
    assert schema["type"] == "object" and schema["additionalProperties"] is False
    assert schema["required"] == list(schema["properties"])
