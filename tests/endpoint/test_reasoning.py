import pytest
from hypothesis import given
from hypothesis import strategies as st

from probcoupling.endpoint.reasoning import final_answer, has_reasoning

BLOCKS = [
    ("<think>", "</think>"),
    ("<THINKING>", "</THINKING>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|channel>thought\n", "<channel|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("<|channel|>analysis<|message|>", "<|channel|>final <|constrain|>json<|message|>"),
    ("analysisWe", "assistantfinal"),
]
WORDS = ["A", "B", "0.9", " ", "\n", "think", "final", "<", ">", "[", "]", '{"passages": ["x"]}']
TEXT = st.lists(st.sampled_from(WORDS)).map(" ".join)
BLOCK = st.sampled_from(BLOCKS)


@given(TEXT)
def test_a_reply_without_reasoning_is_left_as_it_is(text):
    assert final_answer(text) == text and not has_reasoning(text)


@given(BLOCK, st.lists(TEXT, min_size=1, max_size=3), st.booleans(), TEXT)
def test_the_answer_is_what_follows_the_last_block(block, drafts, opened_by_template, answer):
    opening, closing = block
    reasoning = "".join(f"{opening}So {draft}{closing}" for draft in drafts)
    text = reasoning.removeprefix(opening * opened_by_template) + answer
    assert final_answer(text) == answer.lstrip() and has_reasoning(text)


@given(BLOCK, TEXT, st.data())
def test_reasoning_that_stops_anywhere_gives_no_answer(block, draft, data):
    opening, closing = block
    unfinished = draft + closing[:-1]
    text = opening + unfinished[: data.draw(st.integers(0, len(unfinished)))]
    assert final_answer(text) == ""


@pytest.mark.parametrize(
    ("text", "answer", "reasoned"),
    [
        ("<think>\n\n</think>\n\nB", "B", False),
        ("<|channel>thought\n<channel|>B", "B", False),
        ("<think>A?</think><answer>B</answer>", "B", True),
        ("<think>A?</think>A<think>No, wait", "", True),
        ("<|channel|>final<|message|>B<|return|>", "B", False),
        ("analysis of the text gives B", "analysis of the text gives B", False),
        ("AnalysisFirst was her firm.", "AnalysisFirst was her firm.", False),
    ],
)
def test_particular_replies(text, answer, reasoned):
    assert (final_answer(text), has_reasoning(text)) == (answer, reasoned)
