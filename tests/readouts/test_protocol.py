"""Which prompts are asked, their exact text, and which tokens count."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from probcoupling.errors import InputError
from probcoupling.models.tiny import tiny_model
from probcoupling.readouts import protocol
from probcoupling.readouts.reader import Reader, read_probes
from probcoupling.readouts.settings import Readout
from probcoupling.readouts.tree import CPU_LIMITS
from testbed.plain_readouts import assert_matches_plain_passes, masses
from tests.readouts import examples
from tests.readouts.scripted import VOCABULARIES, fitted_tokenizer, scripted_row

QUESTION = "What was Ada Quill's job?\nA) marine biologist\nB) baker"
REQUEST = (
    "What is the probability that your answer is correct? Answer directly with no preamble, "
    "explanation, or reasoning. Output only a number between 0 and 1."
)


def read(family="qwen3", count=2, *, chat=True, shown=None, **settings):
    probes, readout = examples.probes(count), Readout(**settings)
    return read_probes(*examples.tiny(family), probes, chat=chat, readout=readout, shown=shown)


def prompt(rows, kind, answer=None):
    """The first prompt of a kind in the second order."""
    rows = rows[(rows.kind == kind) & (rows.order == (kind != "completion"))]
    return (rows[rows.answer == answer] if answer else rows).prompt.iloc[0]


def test_a_base_model_gets_the_papers_plain_text():
    rows = read("olmo2", chat=False)
    assert prompt(rows, "letter") == f"{QUESTION}\nAnswer:"
    assert prompt(rows, "confidence", "B") == f"{QUESTION}\nAnswer: B\n{REQUEST}\nProbability: 0."


def test_a_chat_model_gets_turns_without_thinking_and_a_prefilled_reply():
    shown = examples.contexts()
    rows = read("qwen3", shown=shown)
    asked = f"<|turn|>user\n{shown.context[0]}\n\n{QUESTION}<|eos|>\n<|turn|>assistant\n"
    no_thought = "<think>\n\n</think>\n\n"
    assert prompt(rows, "letter") == f"{asked}{no_thought}Answer:"
    assert prompt(rows, "confidence", "A") == (
        f"{asked}Answer: A<|eos|>\n<|turn|>user\n{REQUEST}<|eos|>\n"
        f"<|turn|>assistant\n{no_thought}Probability: 0."
    )
    assert prompt(rows, "completion") == f"{shown.context[0]}\n\nAda Quill was a"
    assert prompt(rows, "letter-redrawn").startswith(f"<|turn|>user\n{shown.redrawn[0]}\n\n")


@pytest.mark.parametrize("chat", [True, False])
def test_gemma_gets_exactly_one_bos(chat):
    prompts = read("gemma2", 1, chat=chat).prompt
    assert prompts.str.startswith("<|bos|>").all()
    assert {text.count("<|bos|>") for text in prompts} == {1}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, {"letter": 16, "confidence": 48, "completion": 4}),
        ({"entities": 1, "wordings": 3}, {"letter": 8, "confidence": 18, "completion": 2}),
        ({"wordings": 1, "unrelated": False, "completion": False}, {"letter": 4, "confidence": 8}),
    ],
)
def test_the_settings_decide_what_is_asked(settings, expected):
    rows = read(**settings)
    assert rows.kind.value_counts().to_dict() == expected
    assert not rows.duplicated(["item", "attribute", "kind", "order", "wording", "answer"]).any()
    assert rows.prompt.is_unique
    assert rows.realised.isna().all()


def test_an_unrelated_attribute_is_followed_up_on_the_likelier_letter_of_each_order():
    inserted = set()
    for family in ("qwen2", "qwen3", "olmo2"):
        rows = read(family, 3, chat=False).query("not relevant")
        letters = rows[rows.kind == "letter"].eval("share = p_a / (p_a + p_b)")
        share = letters.groupby(["item", "order"]).share.mean()
        for row in rows[rows.kind == "confidence"].itertuples():
            assert row.answer == ("A" if share[row.item, row.order] >= 0.5 else "B")
            inserted.add(row.answer)
    assert inserted == {"A", "B"}


@pytest.mark.parametrize(
    ("masses_by_wording", "expected"),
    [
        ([(0.02, 0.0), (0.3, 0.7)], "A"),  # each wording counts the same, whatever its mass
        ([(0.0, 0.0), (0.1, 0.2)], "B"),
        ([(0.25, 0.75), (0.75, 0.25)], "A"),
        ([(0.0, 0.0)], "A"),
    ],
)
def test_the_likelier_letter(masses_by_wording, expected):
    key = {"item": "x", "attribute": "hand", "order": 1}
    rows = [key | {"kind": "letter", "p_a": a, "p_b": b} for a, b in masses_by_wording]
    rows.append(key | {"kind": "letter-redrawn", "p_a": 0.0, "p_b": 1.0})
    assert protocol.likelier_letters(rows)["x", "hand", 1] == expected


def test_chunks_are_cut_between_items_and_change_nothing():
    model, tokenizer = examples.tiny("gemma2")
    probes, shown = examples.probes(3), examples.contexts(3)
    scattered = probes.sort_values("attribute", kind="stable", ascending=False)
    limits = replace(CPU_LIMITS, memory_bytes=1, pass_tokens=200)
    reader = Reader(model, tokenizer, chat=True, readout=Readout(), limits=limits)
    frames = list(reader.read(reader.chunks(scattered, shown)))
    assert [frame.item.nunique() for frame in frames] == [1, 1, 1]
    together = read_probes(model, tokenizer, probes, chat=True, shown=shown)
    assert pd.concat(frames).prompt.tolist() == together.prompt.tolist()
    np.testing.assert_allclose(masses(pd.concat(frames)), masses(together), rtol=1e-3)


def test_chunks_that_overlap_in_time_do_not_disturb_each_other():
    model, tokenizer = examples.tiny("qwen3")
    limits = replace(CPU_LIMITS, memory_bytes=1, pass_tokens=128)
    reader = Reader(model, tokenizer, chat=True, readout=Readout(), limits=limits)
    chunks = reader.chunks(examples.probes(3)) * 2
    in_turn = pd.concat(reader.read(chunks))
    at_once = pd.concat(reader.read(chunks, overlap=True))
    pd.testing.assert_frame_equal(at_once, in_turn)


def test_the_number_starts_after_the_colon_where_the_space_belongs_to_the_digit():
    tokenizer = fitted_tokenizer([" 0", " 1", " A", "85", " 85"], split=True)
    assert tokenizer.tokenize(": 0.") == [":", "Ġ0", "."]
    model, probes = tiny_model("qwen2"), examples.probes(1)
    rows = read_probes(model, tokenizer, probes, chat=False, readout=Readout(wordings=1))
    assert_matches_plain_passes(model, tokenizer, rows, probes)


@pytest.mark.parametrize("vocabulary", VOCABULARIES)
def test_only_the_whole_numbers_0_and_1_count_as_such(vocabulary):
    others = ["10%", "100%", "100", "1%", "1 %", "1 percent", "1/10", "1 in 10", "1 out of 2"]
    others += ["1.5", "1.05", "1.0%", "1,5", "1-2", "1e-3", "0%", "0/10", "05", "90%", "likely"]
    replies = {f" {other}": 0.02 for other in others} | {"\n1": 0.05}
    replies |= {" 1": 0.1, " 1.": 0.04, " 1.0": 0.03, " 1.00": 0.02, " 1 because": 0.01}
    replies |= {" 0": 0.03, " 0.": 0.02, " 0.85": 0.2, " 0.0": 0.1}
    row = scripted_row(VOCABULARIES[vocabulary], replies)
    read = [row[name] for name in ("p_exactly_zero", "p_decimal", "p_exactly_one")]
    assert read == pytest.approx([0.05, 0.3, 0.2])


def test_the_number_starts_before_a_token_that_holds_both_zero_and_point():
    replies = {" 0.8": 0.5, " 0.": 0.1, " 1.0": 0.3, " 1.5": 0.1}
    row = scripted_row((["0.", "1."], False), replies)
    read = [row[name] for name in ("p_exactly_zero", "p_decimal", "p_exactly_one")]
    assert read == pytest.approx([0.1, 0.5, 0.3])


def test_a_token_of_several_digits_counts_by_its_first():
    replies = {" 0.85": 0.25, " 0.8": 0.125, " 0.100": 0.125, " 1": 0.25, " 10": 0.25}
    read = scripted_row(VOCABULARIES["space and digit"], replies)
    assert (read["p_zero"], read["p_one"]) == pytest.approx((0.5, 0.25))
    assert read["digits"] == pytest.approx([0, 0.25, 0, 0, 0, 0, 0, 0, 0.75, 0])
    assert read["single_digits"][8] == pytest.approx(0.25)


def test_a_prompt_longer_than_the_context_is_refused_before_anything_is_computed():
    model, tokenizer = examples.tiny("qwen3", max_position_embeddings=300)
    tokenizer.backend_tokenizer.enable_truncation(100)
    model.get_input_embeddings().register_forward_hook(lambda *_: pytest.fail("computed"))
    shown = examples.contexts().assign(context=["short", "~" * 200])
    with pytest.raises(InputError, match=r"confidence prompt about person-1 has 3\d\d tokens.*300"):
        read_probes(model, tokenizer, examples.probes(), chat=True, shown=shown)


def test_text_that_spells_a_control_token_is_refused():
    with pytest.raises(InputError, match=r"person-1 holds '<\|eos\|>'"):
        read(shown=examples.contexts().assign(context=["fine", "not <|eos|> fine"]))


def test_an_item_without_a_context_is_refused():
    with pytest.raises(InputError, match=r"No passages were shown for 1 .* person-1"):
        read(shown=examples.contexts(1))


@pytest.mark.parametrize("settings", [{"entities": 0}, {"wordings": 0}, {"wordings": 5}])
def test_impossible_settings_are_named(settings):
    with pytest.raises(InputError, match=f"^{next(iter(settings))} must"):
        Readout(**settings)
