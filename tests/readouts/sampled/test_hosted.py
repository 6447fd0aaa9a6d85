"""Hosted runs against a stand-in server whose answers follow a known rule."""

import itertools
import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from probcoupling.analysis.runs import Run
from probcoupling.analysis.settings import Analysis
from probcoupling.data.passages.contexts import draw_contexts
from probcoupling.data.passages.settings import Corpus
from probcoupling.errors import InputError
from probcoupling.readouts.readout_file import read_provenance
from probcoupling.readouts.settings import Readout, Sampling
from probcoupling.steps.read import sample_hosted
from probcoupling.steps.results import table
from testbed.chat_server import serve
from testbed.data_pipeline import Pipeline, shipped
from tests.data.questions.running import make_task
from tests.readouts.sampled.jobs import ON_QUESTIONS, SETTINGS, example_probes, summarise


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
    answers, confidences = itertools.cycle(["A", "A", "B", "Hm."]), itertools.cycle(["0.6", "High"])
    with serve(model(lambda *_: next(answers), lambda *_: next(confidences))) as server:
        task = make_task(tmp_path / "out", {"probes": example_probes(tmp_path, 1)})
        sample_hosted(task, endpoint=server.endpoint(concurrency=1), **SETTINGS)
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
        assert sum("A) " in body["messages"][0]["content"] for body in server.received) == 2 * 2
    assert run(tmp_path / "server-gone", server, inputs).read_bytes() == first.read_bytes()


def test_a_greedy_server_is_refused_but_a_certain_model_is_not(tmp_path):
    inputs = {"probes": example_probes(tmp_path, 1)}
    certain = model(lambda *_: "A", lambda *_: "1")
    with serve(lambda body: "A") as server:
        with pytest.raises(InputError, match="is not sampling"):
            run(tmp_path / "greedy", server, inputs)
        assert not any("A) " in body["messages"][0]["content"] for body in server.received)

        server.write = certain
        rows = pd.read_parquet(run(tmp_path / "repaired", server, inputs))
        assert rows.p_a.dropna().tolist() == [1, 1]

        server.write = lambda body: "A"
        with pytest.raises(InputError, match="is not sampling"):
            run(tmp_path / "greedy-again", server, inputs, seed=1)


def test_a_model_that_spends_its_tokens_on_reasoning_is_refused(tmp_path):
    with serve(lambda body: "") as server, pytest.raises(InputError, match=r"sampling\.tokens"):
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
