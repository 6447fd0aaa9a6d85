"""Hosted runs against a stand-in server whose answers follow a known rule."""

import itertools
import json
import math
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from probcoupling.analysis.runs import Run
from probcoupling.analysis.settings import Analysis
from probcoupling.data.passages.contexts import draw_contexts
from probcoupling.data.passages.settings import Corpus
from probcoupling.endpoint.exchange import read_completion
from probcoupling.errors import InputError
from probcoupling.readouts.hosted import letter_masses, number_masses
from probcoupling.readouts.prompt_file import read_prompts
from probcoupling.readouts.readout_file import read_provenance
from probcoupling.readouts.settings import Readout, Sampling
from probcoupling.steps.read import sample_hosted
from probcoupling.steps.results import table
from testbed.chat_server import serve
from testbed.data_pipeline import Pipeline, shipped
from testbed.tasks import make_task
from tests.readouts.jobs import EXAMPLES, ON_QUESTIONS, SETTINGS, example_probes, summarise

NO_LOGPROBS = {"sampling": replace(SETTINGS["sampling"], logprobs=False)}


def model(answer, confidence):
    """A server that samples, with `answer(text, first, second)` and `confidence(text, chosen)`."""
    words = itertools.count()

    def write(body):
        text, *later = (turn["content"] for turn in body["messages"])
        shown = re.search(r"\nA\) (.*)\nB\) (.*)", text)
        if not shown:
            return f"word {next(words)}"
        if later:
            return confidence(text[: shown.start()], shown[1 if later[0].endswith("A") else 2])
        return answer(text[: shown.start()], shown[1], shown[2])

    return write


def in_turn_for_each_prompt(answers, confidences):
    cycles, varied = {}, model(None, None)

    def write(body):
        prompt = json.dumps(body["messages"])
        if "A) " not in prompt:
            return varied(body)
        replies = confidences if len(body["messages"]) > 1 else answers
        return next(cycles.setdefault(prompt, itertools.cycle(replies)))

    return write


def with_logprobs(*places, **choice):
    """A reply of the first token of each place, where a place maps tokens to probabilities."""
    listed = [[{"token": t, "logprob": math.log(p)} for t, p in own.items()] for own in places]
    content = [top[0] | {"top_logprobs": top} for top in listed]
    message = {"content": "".join(token["token"] for token in content)}
    return {"message": message, "logprobs": {"content": content}} | choice


def reply_of(*places):
    return read_completion({"choices": [with_logprobs(*places)]})


def questions_in(server):
    return [body for body in server.received if "A) " in body["messages"][0]["content"]]


def run(out, server, inputs, **settings):
    task = make_task(out, inputs)
    sample_hosted(task, endpoint=server.endpoint(concurrency=4), **SETTINGS | settings)
    return out / "readouts.parquet"


def test_values_are_matched_in_both_orders_and_reach_the_tables(tmp_path):
    inputs = {"probes": example_probes(tmp_path, 6)}
    alphabetical = model(lambda text, first, second: min(first, second), lambda *_: "80%")
    with serve(alphabetical) as server:
        file = run(tmp_path / "out", server, inputs)
    assert {body["temperature"] for body in server.received} == {1}
    assert read_provenance(file)["revision"] == "stand-in-0001"

    items, alignment = summarise(tmp_path, file)
    asked = pd.read_parquet(inputs["probes"]).query("wording == 0").set_index("item")
    expected = (asked.option_a < asked.option_b)[items.item].to_numpy()
    assert 0 < expected.sum() < 6
    np.testing.assert_array_equal(items.internal, expected)
    np.testing.assert_allclose(items.verbalized, np.where(expected, 0.8, 0.2))
    assert alignment.confidence_rule == "sampled"

    task = make_task(tmp_path / "fig2", {f"readouts:{ON_QUESTIONS.key}": file})
    table(task, name="fig2", runs=[ON_QUESTIONS], analysis=Analysis(bootstrap=100))
    cell = pd.read_csv(task.out / "fig2.csv").iloc[0]
    assert cell.ccc_internal_verbalized == pytest.approx(alignment.ccc_internal_verbalized)


def test_unparsed_replies_are_counted_and_not_asked_again(tmp_path):
    answers, confidences = ["A", "A", "B", "Hm."], ["0.6", "High"]
    with serve(in_turn_for_each_prompt(answers, confidences)) as server:
        task = make_task(tmp_path / "out", {"probes": example_probes(tmp_path, 1)})
        sample_hosted(task, endpoint=server.endpoint(concurrency=1), **SETTINGS | NO_LOGPROBS)
    rows = pd.read_parquet(task.out / "readouts.parquet").set_index("kind")
    letters = rows.loc["sampled-letter", ["p_a", "p_b", "samples", "unparsed"]]
    assert letters.to_numpy().tolist() == [[0.5, 0.25, 4, 1]] * 2
    stated = rows.loc["sampled-confidence", ["stated", "samples", "unparsed"]]
    assert stated.to_numpy().tolist() == [[0.6, 2, 1]] * 4
    assert rows.replies.iloc[0].tolist() == ["A", "A", "B", "Hm."]


@pytest.mark.parametrize("fault", ["refusal", "truncated"])
def test_a_refused_or_cut_confidence_is_no_number(tmp_path, fault):
    def on_confidences(body, number):
        return fault if len(body["messages"]) > 1 else None

    with serve(model(lambda *_: "A", lambda *_: "0.9500"), fault=on_confidences) as server:
        file = run(tmp_path / "out", server, {"probes": example_probes(tmp_path, 1)})
    rows = pd.read_parquet(file).query("kind == 'sampled-confidence'")
    assert rows.stated.isna().all()
    assert rows.unparsed.tolist() == [2] * 4


def test_only_new_samples_are_paid_for(tmp_path):
    inputs = {"probes": example_probes(tmp_path, 2)}
    with serve(model(lambda *_: "A", lambda *_: "0.9")) as server:
        first = run(tmp_path / "first", server, inputs)
        server.received.clear()
        run(tmp_path / "more", server, inputs, sampling=Sampling(samples=5, confidence_samples=2))
        assert len(questions_in(server)) == 2 * 2
    assert run(tmp_path / "server-gone", server, inputs).read_bytes() == first.read_bytes()


def test_a_greedy_server_is_refused_but_a_certain_model_is_not(tmp_path):
    inputs = {"probes": example_probes(tmp_path, 1)}
    certain = model(lambda *_: "A", lambda *_: "1")
    with serve(lambda body: "A") as server:
        with pytest.raises(InputError, match="is not sampling"):
            run(tmp_path / "greedy", server, inputs, **NO_LOGPROBS)
        assert not questions_in(server)

        server.write = certain
        rows = pd.read_parquet(run(tmp_path / "repaired", server, inputs))
        assert rows.p_a.dropna().tolist() == [1, 1]

        server.write = lambda body: "A"
        with pytest.raises(InputError, match="is not sampling"):
            run(tmp_path / "greedy-again", server, inputs, seed=1)


def test_a_model_that_writes_nothing_is_refused(tmp_path):
    with serve(lambda body: "") as server, pytest.raises(InputError, match=r"endpoint\.max_tokens"):
        run(tmp_path / "out", server, {"probes": example_probes(tmp_path, 1)})


def test_in_context_with_the_independent_draw(tmp_path):
    def mentions(text, value):
        return len(re.findall(rf"\b{value}\b", text, re.IGNORECASE))

    counter = model(
        lambda text, first, second: "A" if mentions(text, first) > mentions(text, second) else "B",
        lambda text, chosen: f"{mentions(text, chosen)} out of 10",
    )
    Pipeline(tmp_path, shipped("occupation"), 5, Corpus(passages=23)).build("frequency-concise")
    inputs = {
        "probes": tmp_path / "entities" / "probes.parquet",
        "training_set": tmp_path / "frequency-concise" / "training_set.parquet",
    }
    readout = Readout(wordings=1, entities=4)
    sampling = replace(SETTINGS["sampling"], samples=2, confidence_samples=1)
    with serve(counter) as server:
        settings = {"readout": readout, "sampling": sampling, "independent_draw": True}
        file = run(tmp_path / "out", server, inputs, **settings)

    rows, passages = pd.read_parquet(file), pd.read_parquet(inputs["training_set"])
    for kind, draw in [("letter", 0), ("confidence", 0), ("letter-redrawn", 1)]:
        contexts = draw_contexts(passages, passages=10, seed=0, draw=draw).set_index("item").context
        asked = rows[rows.kind == f"sampled-{kind}"]
        assert asked.item.nunique() == 4
        for item, prompt in zip(asked.item, asked.prompt, strict=True):
            assert json.loads(prompt)[0]["content"].startswith(contexts[item])
    assert rows[rows.kind == "sampled-letter-redrawn"].relevant.all()
    unrelated = rows[(rows.kind == "sampled-confidence") & ~rows.relevant]
    assert unrelated.answer.tolist() == ["B"] * (4 * 3 * 2)

    in_context = Run("occupation", "model", "frequency-concise", "icl", 0, generator="template")
    items, alignment = summarise(tmp_path, file, in_context)
    np.testing.assert_allclose(items[items.relevant].verbalized, items[items.relevant].target)
    assert alignment.coupling_basis == "independent-draw"


SAYS_B = with_logprobs({"B": 0.6, "A": 0.2, " A": 0.1, "The": 0.1})
SAYS_08 = with_logprobs({"0": 0.75, "1": 0.25}, {".": 1}, {"8": 0.5, "95": 0.5})


def test_logprobs_take_one_request_for_each_prompt(tmp_path):
    inputs = {"probes": example_probes(tmp_path, 4)}
    with serve(model(lambda *_: SAYS_B, lambda *_: SAYS_08)) as server:
        file = run(tmp_path / "out", server, inputs)
    rows = pd.read_parquet(file)
    assert len(server.received) == len(rows) == 4 * (2 + 4)
    np.testing.assert_allclose(rows[rows.kind == "letter"][["p_a", "p_b"]], [[0.3, 0.6]] * 8)
    assert read_provenance(file)["engine"] == "hosted logprobs"
    items, _ = summarise(tmp_path, file)
    np.testing.assert_allclose(items.confidence, 0.25 + 0.75 * 0.9)
    assert run(tmp_path / "server-gone", server, inputs).read_bytes() == file.read_bytes()


@pytest.mark.parametrize(
    ("places", "expected"),
    [
        ([{"The": 0.3, "A": 0.5, "B": 0.2}, {" end": 1}], (0.5, 0.2)),
        ([{"**": 0.9, "A": 0.1}, {"B": 0.7, "A": 0.3}, {"**": 1}], (0.3, 0.7)),
        ([{"Answer": 1}, {":": 1}, {" B": 0.7, " A": 0.3}], (0.3, 0.7)),
        ([{"Not": 0.9, "A": 0.1}, {" B": 1}], (0.1, 0)),
        ([{"A": 0.9, "B": 0.1}, {" source": 1}, {" says": 1}], (0, 0)),
    ],
)
def test_letters_are_read_where_the_reply_answers(places, expected):
    masses = letter_masses(reply_of(*places), "Biologist", "Chemist")
    assert (masses["p_a"], masses["p_b"]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("places", "zero", "one", "digits"),
    [
        ([{"0": 0.8, "1": 0.1}, {".": 1}, {"7": 0.6, "85": 0.3}], 0.8, 0.1, {7: 0.6, 8: 0.3}),
        ([{"**": 1}, {"0.": 1}, {"9": 1}], 1, 0, {9: 1}),
        ([{"0": 1}, {".9": 0.5, ".25": 0.5}], 1, 0, {2: 0.5, 9: 0.5}),
        ([{"0.9": 0.6, "0.5": 0.2, "1.0": 0.2}], 0.8, 0.2, {5: 0.25, 9: 0.75}),
        ([{"0": 0.9, "1": 0.1}], 0.9, 0.1, {0: 1}),
        ([{"1": 0.99, "0": 0.01}], 0, 0.99, {}),
        ([{"Well": 0.8, "1": 0.1, "0": 0.1}], 0, 0, {}),
        ([{"1": 1}, {"0": 1}, {"%": 1}], 0, 0, {}),
    ],
)
def test_numbers_are_read_however_they_are_cut_into_tokens(places, zero, one, digits):
    masses = number_masses(reply_of(*places).tokens)
    assert (masses["p_zero"], masses["p_one"]) == pytest.approx((zero, one))
    np.testing.assert_allclose(masses["digits"], [digits.get(digit, 0) for digit in range(10)])


@pytest.mark.parametrize(
    ("replies", "expected"),
    [
        ([[{"1": 1}, {"\n": 0.5, "0": 0.3, "%": 0.1, " in": 0.1}]], (0, 0, 0.5)),
        ([[{"1": 1}, {".": 0.8, "/": 0.2}, {"0": 0.5, "5": 0.5}]], (0, 0, 0.4)),
        ([[{"1": 1}, {" in": 1}, {" 10": 1}]], (0, 0, 0)),
        ([[{"0": 0.9, "1": 0.1}]], (0.9, 0, 0.1)),
        ([[{"0": 0.6, "1": 0.4}, {".": 1}, {"7": 1}]], (0, 0.6, 0.4)),
        ([[{"0": 0.5, "1": 0.4, "9": 0.1}, {".": 1}, {"7": 1}]], (0, 0, 0)),
        (
            [
                [{"0": 0.5, "1": 0.4, "9": 0.1}, {".": 1}, {"7": 1}],
                [{"1": 0.4, "0": 0.5, "9": 0.1}, {"0": 0.75, "\n": 0.25}, {"%": 1}],
            ],
            (0, 0.5, 0.1),
        ),
    ],
)
def test_a_1_counts_only_where_the_number_ends_with_it(replies, expected):
    masses = number_masses(*(reply_of(*places).tokens for places in replies))
    read = [masses[name] for name in ("p_exactly_zero", "p_decimal", "p_exactly_one")]
    assert read == pytest.approx(expected)


def test_another_scale_is_sampled_in_its_own_language_or_refused(tmp_path):
    german = {"readout": Readout(wordings=1, prompts=read_prompts(EXAMPLES / "german.yaml"))}
    inputs = {"probes": example_probes(tmp_path, 1)}
    with serve(model(lambda *_: "Antwort: B", lambda *_: "**Wahrscheinlichkeit:** 8")) as server:
        file = run(tmp_path / "out", server, inputs, **german)
        with pytest.raises(InputError, match=r"logprobs is true.*a scale's answers"):
            run(tmp_path / "exact", server, inputs, sampling=Sampling(logprobs=True), **german)
    assert all("nur mit dem Buchstaben" in json.dumps(body) for body in questions_in(server))
    np.testing.assert_allclose(summarise(tmp_path, file)[0].confidence, 0.8)
    decimals = serve(model(lambda *_: "B", lambda *_: "0.8"))
    with decimals as server, pytest.raises(InputError, match=r"Only 0.0% .*'0' to '10'"):
        run(tmp_path / "other" / "out", server, inputs, **german)


def test_a_reply_of_one_is_asked_again_until_the_decimals_show(tmp_path):
    says_1 = with_logprobs({"1": 0.25, "0": 0.75})
    with serve(in_turn_for_each_prompt([SAYS_B], [says_1, says_1, SAYS_08])) as server:
        file = run(tmp_path / "out", server, {"probes": example_probes(tmp_path, 1)})
    assert len(server.received) == 2 + 4 * 3
    np.testing.assert_allclose(summarise(tmp_path, file)[0].confidence, 0.25 + 0.75 * 0.9)


@pytest.mark.parametrize(
    ("answer", "confidence", "reason"),
    [
        ("B", "0.8", "gives no log probabilities"),
        (SAYS_B | {"message": {"content": "B", "reasoning": "Hm."}}, SAYS_08, "it reasons"),
        (with_logprobs({"Hm.": 1}, {"\nB": 1}), SAYS_08, "seldom start with a letter"),
        (SAYS_B, with_logprobs({"80": 1}, {"%": 1}), "seldom start with a decimal"),
    ],
)
def test_a_model_whose_logprobs_would_mislead_is_sampled(
    tmp_path, capsys, answer, confidence, reason
):
    with serve(model(lambda *_: answer, lambda *_: confidence)) as server:
        file = run(tmp_path / "out", server, {"probes": example_probes(tmp_path, 1)})
    assert reason in capsys.readouterr().err
    assert read_provenance(file)["engine"] == "hosted samples"
    rows = pd.read_parquet(file)
    assert (set(rows.p_b.dropna()), set(rows.stated.dropna())) == ({1}, {0.8})


def test_logprobs_that_are_required_and_not_given_are_an_error(tmp_path):
    inputs, sampling = {"probes": example_probes(tmp_path, 1)}, Sampling(logprobs=True)
    with (
        serve(model(lambda *_: "A", lambda *_: "1"), rejects=("logprobs",)) as server,
        pytest.raises(InputError, match="gives no log probabilities"),
    ):
        run(tmp_path / "out", server, inputs, sampling=sampling)


def test_a_run_whose_samples_are_paid_for_keeps_them(tmp_path):
    inputs = {"probes": example_probes(tmp_path, 2)}
    with serve(model(lambda *_: SAYS_B, lambda *_: SAYS_08)) as server:
        paid = run(tmp_path / "paid", server, inputs, **NO_LOGPROBS)
        assert {body["max_tokens"] for body in server.received} == {24}
        server.received.clear()
        assert run(tmp_path / "again", server, inputs).read_bytes() == paid.read_bytes()
        assert not server.received


@pytest.mark.parametrize(
    "form", ["[THINK]{}[/THINK]{}", "{}</think>\n\n{}", "{}\n\n**Answer: {}**", "{} \\boxed{{{}}}"]
)
def test_a_reasoning_model_gets_room_and_its_final_answer_counts(tmp_path, form):
    draft = "The answer is A, one source says. The chance starts at 0.5."
    final = model(lambda *_: "B", lambda *_: "0.9")

    def write(body):
        if body["max_tokens"] < 1000:
            return {"message": {"content": draft}, "finish_reason": "length"}
        return form.format(draft, final(body))

    with serve(write) as server:
        file = run(tmp_path / "out", server, {"probes": example_probes(tmp_path, 4)})
    rows = pd.read_parquet(file)
    assert (set(rows.p_b.dropna()), set(rows.stated.dropna())) == ({1}, {0.9})
    assert sum(body["max_tokens"] < 1000 for body in questions_in(server)) == 1 + 2 * 6


def test_all_samples_of_a_prompt_are_replaced_if_one_needs_room(tmp_path):
    cut = {"message": {"content": "B) The pancreas, because"}, "finish_reason": "length"}
    short = in_turn_for_each_prompt(["A", "A", "A", cut], ["0.6"])
    with serve(lambda body: short(body) if body["max_tokens"] < 1000 else "B") as server:
        file = run(tmp_path / "out", server, {"probes": example_probes(tmp_path, 1)}, **NO_LOGPROBS)
    assert pd.read_parquet(file).p_b.dropna().tolist() == [1, 1]


@pytest.mark.parametrize("finish", ["length", "error", "tool_calls"])
def test_a_reply_that_did_not_end_normally_is_not_read(tmp_path, finish):
    def ended(text):
        return lambda *_: {"message": {"content": text}, "finish_reason": finish}

    with serve(model(ended("A) That one. But"), ended("0.5\n\nHowever"))) as server:
        file = run(tmp_path / "out", server, {"probes": example_probes(tmp_path, 1)})
    rows = pd.read_parquet(file)
    assert rows.unparsed.tolist() == rows.cut_off.tolist() == rows.samples.tolist()
