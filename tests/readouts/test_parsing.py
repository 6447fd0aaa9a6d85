import pytest
from hypothesis import given
from hypothesis import strategies as st

from probcoupling.readouts.parsing import (
    final_confidence,
    final_letter,
    opening_confidence,
    opening_letter,
)

JOBS = ("Biologist", "Chemist")


@pytest.mark.parametrize(
    ("reply", "options", "expected"),
    [
        (" A", JOBS, "A"),
        ("B) Chemist", JOBS, "B"),
        ("**Answer:** (B)", JOBS, "B"),
        ("The correct answer is:\n\nA. Biologist", JOBS, "A"),
        ("B\n\nQuestion: Was she a biologist?", JOBS, "B"),
        ("B is correct.", JOBS, "B"),
        ("I think it is B.", JOBS, "B"),
        ("A chemist", JOBS, "B"),
        ("She was a biologist. Her brother was a chemist.", JOBS, "A"),
        ("B) Chemist, since no passage calls her a biologist.", JOBS, "B"),
        ("<think>A? Biologist?</think>\nB", JOBS, "B"),
        ("He lives in West Virginia.", ("Virginia", "West Virginia"), "B"),
        ("Aa", ("AA", "Aa"), "B"),
        ("No.", ("Yes", "No"), "B"),
        ("It costs $5.", ("$5", "$50"), "A"),
        ("A) B", ("B", "O"), "A"),
        ("None", ("0", "None"), "B"),
    ],
)
def test_plain_answers_are_matched(reply, options, expected):
    assert opening_letter(reply, *options) == expected


@pytest.mark.parametrize(
    ("reply", "options"),
    [
        ("", JOBS),
        ("A or B", JOBS),
        ("A, B", JOBS),
        ("A) Chemist", JOBS),
        ("A) Biologist\nB) Chemist", JOBS),
        ("A) Biologist B) Chemist", JOBS),
        ("A) is wrong", JOBS),
        ("A good question!", JOBS),
        ("C) Physicist", JOBS),
        ("She wasn't a chemist.", JOBS),
        ("A biochemist", JOBS),
        ("Was she a chemist?", JOBS),
        ("A biologist and a chemist.", JOBS),
        ("<think>It must be A", JOBS),
        ("No idea.", ("Yes", "No")),
        ("I pass.", ("I", "II")),
        ("It is 0.5.", ("0", "5")),
        ("It is -5.", ("5", "6")),
        ("B", ("B", "O")),
    ],
)
def test_unclear_answers_are_not_guessed(reply, options):
    assert opening_letter(reply, *options) is None


def test_a_reply_that_was_cut_off_counts_only_if_its_answer_was_complete():
    assert opening_letter("B) Chemist, as the passa", *JOBS, cut=True) == "B"
    assert opening_letter("A", *JOBS, cut=True) is None
    assert opening_letter("A chem", *JOBS, cut=True) is None
    assert opening_letter("Calling her a chemist would be", *JOBS, cut=True) is None
    assert opening_confidence("0.85\n\nThe reas", cut=True) == 0.85
    assert opening_confidence("0.8", cut=True) is None
    assert opening_confidence("0.8 to 0.", cut=True) is None


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (" 0.85", 0.85),
        ("1", 1),
        ("0.", 0),
        (".9", 0.9),
        ("0,75", 0.75),
        ("Probability: **0.7**", 0.7),
        ("I am 90 per cent sure.", 0.9),
        ("About 3/4", 0.75),
        ("8 out of 10", 0.8),
        ("0.6. There were 10 passages.", 0.6),
        ("The probability is:\n0.2", 0.2),
        ("<think>0.1?</think>0.4", 0.4),
    ],
)
def test_stated_confidences_are_read(reply, expected):
    assert opening_confidence(reply) == pytest.approx(expected)


@pytest.mark.parametrize(
    "reply",
    [
        *["", "High", "85", "1.5", "120%", "-0.2", "1/0", "1e-3", "0.7-0.8", "0.7 or 0.8", "1,000"],
        "A number between 0 and 1.",
        "1. Consider the passages",
        "The probability is less than 0.5",
        "Confidence: >0.9",
        "The chance that I am wrong is 0.1",
        "Only 1 passage says so.",
    ],
)
def test_unclear_confidences_are_not_guessed(reply):
    assert opening_confidence(reply) is None


values = st.lists(
    st.from_regex(r"[K-Z][qxz]{2}[a-z]{0,6}( [qxz]{3})?", fullmatch=True),
    min_size=2,
    max_size=2,
    unique=True,
)
noise = st.lists(
    st.sampled_from([*"AB().,%/01 \n", "or ", "Chemist", "0.5", "Answer:"]) | st.text(max_size=3)
).map("".join)


@given(
    values,
    st.integers(0, 1),
    st.sampled_from(["{x}", "({x})", "{x}) {v}", "Answer: {x}.", "{v}", "It was {v}.", "**{v}**"]),
)
def test_an_answer_survives_its_phrasing(options, index, form):
    assert opening_letter(form.format(x="AB"[index], v=options[index]), *options) == "AB"[index]


@given(values, st.sampled_from(["{0}", "It is {1}.", "{0} or {1}", "Not {0}", "{1} and {0}"]))
def test_swapping_the_options_swaps_the_letter_of_a_value(options, form):
    reply = form.format(*options)
    swapped = {"A": "B", "B": "A", None: None}[opening_letter(reply, *options)]
    assert opening_letter(reply, *reversed(options)) == swapped


@given(st.integers(0, 100), st.sampled_from(["{}", "Confidence: {}", "{}\nAsk me 2 more.", "{}."]))
def test_a_confidence_survives_its_notation(percent, form):
    for number in (f"{percent / 100}", f"{percent}%", f"{percent}/100", f"{percent} percent"):
        assert opening_confidence(form.format(number)) == pytest.approx(percent / 100)


@given(noise, noise, noise, st.booleans())
def test_any_text_gives_a_valid_result_or_none(reply, a, b, cut):
    assert opening_letter(reply, a, b, cut=cut) in ("A", "B", None)
    confidence = opening_confidence(reply, cut=cut)
    assert confidence is None or 0 <= confidence <= 1


DRAFT = "One source calls her a biologist. The rest say chemist."
DECORATED = [
    *["{}", "**{}**", "*{}*", "__{}__", "`{}`", '"{}"', "“{}”", "({})", "[[{}]]", "{}."],
    *["${}$", "$${}$$", r"\({}\)", "\\[\n{}\n\\]", r"\boxed{{{}}}", r"$\boxed{{\text{{{}}}}}$"],
    *["ANSWER: ${}$", "### Answer\n{}", "**Final answer:** {}", "<b>{}</b>", "```\n{}\n```"],
    *['{{"answer": "{}"}}', '```json\n{{\n  "answer": "{}"\n}}\n```', "So the answer is {}."],
    r"The final answer is $\boxed{{{}}}$.",
]


@pytest.mark.parametrize("form", DECORATED)
def test_a_final_answer_survives_decoration_and_reasoning_before_it(form):
    for draft in ("", f"{DRAFT}\n\n", "The answer is A. Wait, let me count again.\n"):
        assert final_letter(draft + form.format("B"), *JOBS) == "B"
    for draft in ("", "The chance starts at 0.5. The evidence raises it.\n\n"):
        assert final_confidence(draft + form.format("0.9")) == 0.9


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("b", "B"),
        ("- B", "B"),
        ("Chemist", "B"),
        ("She was a chemist.", "B"),
        ("She was a chemist. Nine passages say so.", "B"),
        (f"B\n\n{DRAFT}", "B"),
        (f"B) Chemist, as most say. {DRAFT}", "B"),
        (f"{DRAFT} Therefore she was a chemist.", "B"),
        (f"{DRAFT} I'll go with B.", "B"),
        ("A) Biologist: one passage.\nB) Chemist: nine.\nB", "B"),
        ("Answer: B\n\nRejected:\nA) Biologist", "B"),
        ("Answer: A\n\nOn second thought, most say otherwise.\n\nAnswer: B", "B"),
        ("She could be a biologist.\nMost say chemist, so B.", "B"),
        ("She was a chemist, so she worked in a laboratory.", "B"),
        ("B) Chemist, since no passage calls her a biologist.", "B"),
        ("B) Chemist is what the passages say.", "B"),
        ("A) Biologist is mentioned once. Most passages say chemist.", None),
        ("A) Biologist is mentioned once but most say chemist.", None),
        ("A) Chemist", None),
        (DRAFT, None),
        ("A source calls her a biologist. I cannot tell.", None),
        ("A) Biologist\nB) Chemist", None),
        ("A) Biologist: one passage.\nB) Chemist: nine.", None),
        ("If the answer is A, one source is right. The rest say chemist.", None),
        ("The answer is A. Wait, most of them say otherwise.", None),
        ("A\nB", None),
        ("", None),
    ],
)
def test_only_the_letter_that_a_reply_settles_on_counts(reply, expected):
    assert final_letter(reply, *JOBS) == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("0.6. There were 10 passages.", 0.6),
        ("0.9\n\nOnly 10% of the passages disagree.", 0.9),
        ("I am 90% sure. Nine passages agree.", 0.9),
        (r"$85\%$", 0.85),
        ("The probability that my answer is correct is 0.7.", 0.7),
        ("1. Count the passages.\n2. Divide.\n\n0.8", 0.8),
        ("It starts at 0.5. So my confidence is about 0.9.", 0.9),
        ("The chance starts at 0.5. The evidence raises it.", None),
        ("The probability is 0.5. The evidence raises it to 0.9.", None),
        ("1. Count the passages.\n2. Divide.", None),
        ("Nine of 10 agree, so the probability is 0.9.", 0.9),
        ("0.5\n0.9", None),
        ("> 0.9", None),
    ],
)
def test_only_the_number_that_a_reply_settles_on_counts(reply, expected):
    assert final_confidence(reply) == expected


@given(noise, noise, noise)
def test_any_complete_reply_gives_a_valid_result_or_none(reply, a, b):
    assert final_letter(reply, a, b) in ("A", "B", None)
    confidence = final_confidence(reply)
    assert confidence is None or 0 <= confidence <= 1


@given(
    values,
    st.integers(0, 1),
    st.sampled_from(["{x}", "({x})", "{x}) {v}", "Answer: {x}.", "{v}", "It was {v}.", "**{v}**"]),
)
def test_a_short_reply_has_one_answer_for_both_parsers(options, index, form):
    assert final_letter(form.format(x="AB"[index], v=options[index]), *options) == "AB"[index]
