"""A study's own prompts, and confidences on other scales than decimals."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from probcoupling.analysis.notebook import items_from_prompts
from probcoupling.analysis.settings import RULES, Analysis
from probcoupling.errors import InputError
from probcoupling.readouts import logits, protocol
from probcoupling.readouts.local_sampler import LocalSample
from probcoupling.readouts.logits import LogitScorer
from probcoupling.readouts.plain import CachedPasses, WholePasses
from probcoupling.readouts.prompt_file import read_prompts, shipped_prompts
from probcoupling.readouts.reader import read_probes
from probcoupling.readouts.scale import final_value, opening_value, parse_scale
from probcoupling.readouts.settings import Readout
from testbed.plain_readouts import assert_matches_plain_passes, plain_answer_mass
from tests.readouts import examples
from tests.readouts.jobs import EXAMPLES
from tests.readouts.scripted import VOCABULARIES, scripted_row

WORDS = {"unlikely": 0.2, "likely not": 0.3, "likely": 0.7, "yes": 0.9, "yes, surely": 1}
READINGS = [
    (
        "percentages",
        {"1": 0.01, "1%": 0.01, "10": 0.1, "10 percent": 0.1, "100": 1, "100%.": 1, "85.": 0.85}
        | {"0": 0, "0.": 0, "5, because": 0.05, "85 %": 0.85}
        | dict.fromkeys(["0.85", "0,85", "1.0", "1000", "8/10", "1 in 10", "70-80", "likely"]),
    ),
    ("0-20", {"2": 0.1, "20": 1, "15.": 0.75} | dict.fromkeys(["21", "20%", "2.5", "200"])),
    (
        WORDS,
        {"likely": 0.7, "Likely.": 0.7, "likely not": 0.3, "Likely Not": 0.3, "unlikely": 0.2}
        | {"yes": 0.9, "yes, sure": 0.9, "yes, surely": 1}
        | dict.fromkeys(["likelyhood", "likely in", "not likely", "un", "0.7"]),
    ),
    (
        {"0": 0, "0.25": 0.25, "0.5": 0.5, "1": 1},
        {"0": 0, "0.": 0, "0.25": 0.25, "0.5": 0.5} | dict.fromkeys(["0.2", "0.55", "0.7", "10"]),
    ),
]


def on_scale(scale, **more):
    prompts = replace(shipped_prompts(), scale=parse_scale(scale), **more)
    return Readout(prompts=prompts, wordings=1, unrelated=False, completion=False)


@pytest.mark.parametrize("vocabulary", VOCABULARIES)
@pytest.mark.parametrize(("scale", "values"), READINGS, ids=["percent", "20", "words", "listed"])
def test_an_answer_gets_the_mass_of_the_replies_that_give_it(vocabulary, scale, values):
    shares = np.random.default_rng(0).dirichlet(np.ones(len(values)))
    replies, readout = dict(zip(values, shares, strict=True)), on_scale(scale)
    spaced = {f" {reply}": p for reply, p in replies.items()}
    row = scripted_row(VOCABULARIES[vocabulary], spaced, readout)
    expected = [
        sum(p for reply, p in replies.items() if values[reply] == answer.value)
        for answer in readout.texts.scale
    ]
    assert row["answer_masses"] == pytest.approx(expected)
    assert row["stated_mass"] == pytest.approx(sum(expected))
    mean = np.average([answer.value for answer in readout.texts.scale], weights=expected)
    assert row["stated"] == pytest.approx(mean)


@pytest.mark.parametrize(("scale", "values"), READINGS, ids=["percent", "20", "words", "listed"])
def test_sampled_replies_are_read_by_the_same_rule(scale, values):
    assert {reply: opening_value(parse_scale(scale), f" {reply}") for reply in values} == values


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("**85%**", 0.85),
        ("1. One passage says so.\n\n40", 0.4),
        ("40\n60", None),
        ("0.85", None),
        ("99.9%", 0.99),
        ("70 or 80", None),
    ],
)
def test_a_hosted_answer_must_stand_alone_on_a_line(reply, expected):
    assert final_value(parse_scale("percentages"), reply) == expected


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.sampled_from(READINGS), st.data())
def test_a_reply_that_broke_off_is_never_read_as_another_answer(reading, data):
    scale, values = reading
    reply = data.draw(st.sampled_from(sorted(values)))
    start = reply[: data.draw(st.integers(0, len(reply)))]
    assert opening_value(parse_scale(scale), start, cut=True) in (None, values[reply])


@pytest.mark.parametrize(("family", "name"), [("olmo2", "german"), ("gemma2", "words")])
def test_a_model_matches_plain_passes_on_a_scale(family, name):
    model, tokenizer = examples.tiny(family)
    readout = Readout(prompts=read_prompts(EXAMPLES / f"{name}.yaml"), unrelated=False)
    rows = read_probes(model, tokenizer, examples.probes(1), chat=True, readout=readout)
    row = rows[rows.kind == "confidence"].iloc[-1]
    plain = [plain_answer_mass(model, tokenizer, row.prompt, a) for a in readout.texts.scale]
    np.testing.assert_allclose(row.answer_masses, plain, rtol=2e-3)
    assert rows.digits.isna().all()
    under = [items_from_prompts(rows, Analysis(confidence_rule=r)).both[0] for r in RULES]
    assert 0 < min(under) == max(under) < 1


def test_engines_and_the_number_of_calls_change_nothing_and_a_gradient_gets_through(monkeypatch):
    (model, tokenizer), readout = examples.tiny("qwen2"), on_scale("1-3")
    scorer = LogitScorer(tokenizer, model.config, chat=False, readout=readout)
    query = protocol.foreseen_queries(
        *protocol.probes_by_item(examples.probes(1), readout), readout
    )[-1]
    (whole,) = scorer.score(WholePasses(model), [query])
    monkeypatch.setattr(logits, "MOST_PROBABILITIES", 3 * len(scorer.watched))
    (cached,) = scorer.score(CachedPasses(model, 1), [query])
    np.testing.assert_allclose(cached["answer_masses"], whole["answer_masses"], rtol=1e-3)

    _, (lookups,) = scorer.lookups([query])
    found = WholePasses(model).predict(lookups, scorer.watched)
    found = [torch.tensor(np.exp(each), requires_grad=True) for each in found]
    stated = scorer.masses(query, lookups, found)["stated"]
    stated.backward()
    assert stated.item() == pytest.approx(whole["stated"])
    assert found[0].grad.abs().sum() > 0


def test_own_texts_and_any_number_of_wordings_reach_the_model(tmp_path):
    requests = [{"request": f"把握{n}？", "label": "置信度："} for n in range(5)]
    wordings = ["{question}", "问题：{question}", "{{请}}回答：{question}"]
    own = {"confidence": requests, "question_wordings": wordings, "answer": "答案： "}
    own |= {"instruction": "只写0到1的数。", "scale": "Decimals"}
    (tmp_path / "own.yaml").write_text(json.dumps(own, ensure_ascii=False), encoding="utf-8-sig")
    readout = Readout(prompts=read_prompts(tmp_path / "own.yaml"), wordings=9, unrelated=False)
    model, tokenizer = examples.tiny("qwen2")
    rows = read_probes(model, tokenizer, examples.probes(1), chat=False, readout=readout)
    assert rows.kind.value_counts().to_dict() == {"letter": 6, "confidence": 20, "completion": 1}
    last = rows.groupby("kind").prompt.last()
    assert last["letter"].startswith("{请}回答：What was Ada Quill's job?\nA) ")
    assert last["confidence"].endswith("\n答案： B\n把握4？ 只写0到1的数。\n置信度：0.")
    assert_matches_plain_passes(model, tokenizer, rows.tail(3), examples.probes(1))


@pytest.mark.parametrize(
    ("scale", "replies", "refused"),
    [
        ("decimals", {" 100%": 0.5, " 10%": 0.2, " 85%": 0.29, " 0.9": 0.01}, True),
        ("percentages", {" 0.85": 0.6, " 1.0": 0.39, " 90": 0.01}, True),
        (WORDS, {" 0.85": 1}, True),
        ("percentages", {" 85%": 0.5, " high": 0.5}, False),
    ],
)
def test_a_model_that_answers_on_another_scale_is_refused(scale, replies, refused):
    readout = on_scale(scale, instruction="Give a percentage.")
    row = scripted_row(VOCABULARIES["single digits"], replies, readout)
    rows = pd.DataFrame([{"kind": "letter", "p_a": 0.5, "p_b": 0.4}, row | {"kind": "confidence"}])
    if refused:
        with pytest.raises(InputError, match=r"Only [01]\.0% .* Make `instruction` and `scale`"):
            protocol.require_answers_on_scale([], lambda _: [rows], readout)
        readout = replace(readout, prompts=replace(readout.texts, least_mass=0))
    protocol.require_answers_on_scale([], lambda _: [rows], readout)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("instruction: Give a percentage.", "add `scale: decimals`"),
        ("scale: percentages", "add an `instruction`"),
        ("scale: decimals\ninstructions: x", "unknown key `instructions`.*instruction"),
        ("scale: [low, high]", "`scale` must be"),
        ("scale: 0-1", "Write `decimals`"),
        ("scale: 5-1", "lower number"),
        ("scale: 0-999999999", "over 201 answers"),
        ("scale: {low: 10, high: 90}", "value of 'low' must be a probability"),
        ("scale: {low: 0.5, high: 0.5}", "two different values"),
        ("scale: {low: 0, Low: 1}", "'low' twice"),
        ("scale: decimals\nquestion: '{question} 1) {first} 2) {second}'", "label {first} with A"),
        ("scale: decimals\nquestion: '{question.x} A {first} B {second}'", "no other slot"),
        ("scale: decimals\nquestion_wordings: [Why]", "must hold {question}"),
        ("scale: decimals\nquestion_wordings: [{question}]", "Put it in quotes"),
        ("scale: decimals\nconfidence: [How sure]", "a `request` and a `label`"),
        ("scale: decimals\nconfidence: {request: Sure, label: 'P: 0.'}", "end before the number"),
        ("scale: decimals\nleast_mass: 10%", "`least_mass` must be"),
    ],
)
def test_a_faulty_file_is_named_with_its_fault(tmp_path, text, message):
    (tmp_path / "own.yaml").write_text(text)
    with pytest.raises(InputError, match=f"own.yaml: .*{message}"):
        read_prompts(tmp_path / "own.yaml")


def test_a_job_gets_the_content_of_its_own_prompts_and_no_word_of_the_usual_ones():
    assert "prompts" not in Readout().as_setting()
    own = Readout(prompts=read_prompts(EXAMPLES / "words.yaml"))
    assert TypeAdapter(Readout).validate_json(json.dumps(own.as_setting())) == own


def test_a_sampled_local_reply_is_read_on_the_scale():
    scale = parse_scale("percentages")
    assert LocalSample(" 1.\nWhy", cut=True).confidence(scale) == 0.01
    assert LocalSample(" 1.\nWhy", cut=True).confidence(()) == 1
    assert LocalSample(" 1", cut=True).confidence(scale) is None
