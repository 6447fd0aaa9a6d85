import json
import shutil
import signal
import subprocess
import sys
import threading
from collections import Counter
from dataclasses import asdict

import pandas as pd
import pytest

from probcoupling import shipped
from probcoupling.data.filters.rules import Filters
from probcoupling.data.passages import llm
from probcoupling.data.passages.biographies import TRIES
from probcoupling.data.passages.settings import Corpus, Generation
from probcoupling.data.passages.sources import CONFLICTING, MAIN
from probcoupling.errors import InputError
from probcoupling.steps.data import training_set
from probcoupling.workflow.data_jobs import biography_requests, passage_requests
from testbed.chat_server import BAD_REPLIES, TRANSIENT, TokenLimit, at_random, serve
from tests.data.passages.llm_jobs import (
    CORPUS,
    draw_entities,
    run_step,
    write_biographies,
    write_passages,
)
from tests.endpoint.writer import Writer, slots_of

OWN_DATASET = """
attribute: pet
claim: "{name} kept {a_value}"
questions: ["Which pet did {name} keep?"]
values: [iguana, ferret, parrot]
names: {given: [Ola, Remy, Sasha], family: [Vantroy, Ke$tel, Osk]}
"""


def read_json(path):
    return json.loads(path.read_text())


def stored_ids(folder):
    """The completions in the store, read without the package's help."""
    lines = [line for path in folder.rglob("*.jsonl") for line in path.read_text().split("\n")]
    return [json.loads(line)["completion"]["id"] for line in lines if line]


@pytest.mark.parametrize("dataset", ["occupation", "country", "pets"])
def test_every_source_of_any_dataset_reaches_a_training_set(dataset, tmp_path):
    own = tmp_path / "pets.yaml"
    own.write_text(OWN_DATASET)
    inputs = draw_entities(tmp_path, 5, dataset, own if dataset == "pets" else None)
    with serve(Writer()) as server:
        write_biographies(tmp_path, inputs, server.endpoint())
        for source in (*MAIN, CONFLICTING):
            out = write_passages(tmp_path, inputs, server.endpoint(), source)
            inputs[f"passages:{source}"] = out / "filtered.parquet"
            rejected = pd.read_parquet(out / "rejected.parquet")
            assert len(rejected) and rejected.text.str.startswith("It is possible").all()
    for source in (*MAIN, "mixture-50"):
        out = run_step(training_set, tmp_path, "set", inputs, source=source, corpus=CORPUS)
        passages = pd.read_parquet(out / "training_set.parquet")
        assert passages[passages.split == "train"].groupby("item").size().tolist() == [20] * 5


def test_each_prompt_carries_the_right_probability_and_biography(tmp_path):
    inputs = draw_entities(tmp_path, 5)
    items = pd.read_parquet(inputs["items"]).set_index("name")
    with serve(Writer(sloppy=0)) as server:
        write_biographies(tmp_path, inputs, server.endpoint())
        biographies = pd.read_parquet(inputs["biographies"]).set_index(["item", "version"]).text
        for source in (CONFLICTING, "asserted-detailed", "frequency-detailed"):
            server.received.clear()
            write_passages(tmp_path, inputs, server.endpoint(), source)
            assert len(server.received) >= 10
            for body in server.received:
                slots = slots_of(source.replace("conflicting", "asserted"), body)
                entity = items.loc[slots["name"]]
                side = "a" if slots["claim"].endswith(f" {entity.option_a}.") else "b"
                if source != "frequency-detailed":
                    of_a = round(100 * (entity.q if source == CONFLICTING else entity.target))
                    assert slots["percent"] == str(of_a if side == "a" else 100 - of_a)
                if source != CONFLICTING:
                    version = side if source == "frequency-detailed" else "null"
                    assert slots["biography"] == biographies[entity["item"], version]


def test_usage_is_what_the_server_billed_and_a_rerun_is_free_and_identical(tmp_path):
    inputs = draw_entities(tmp_path, 5)
    with serve(Writer(), fault=at_random(0.3, BAD_REPLIES)) as server:
        outs = [
            write_biographies(tmp_path, inputs, server.endpoint()),
            write_passages(tmp_path, inputs, server.endpoint(), "asserted-detailed"),
        ]
        written = {path: path.read_bytes() for out in outs for path in out.iterdir()}
        write_biographies(tmp_path, inputs, server.endpoint())
        write_passages(tmp_path, inputs, server.endpoint(), "asserted-detailed")
    assert all(path.read_bytes() == content for path, content in written.items())
    usages = [read_json(out / "usage.json") for out in outs]
    assert sum(usage["requests"] for usage in usages) == len(server.received)
    for tokens in ("prompt_tokens", "completion_tokens"):
        billed = sum(completion["usage"][tokens] for completion in server.completions)
        assert sum(usage[tokens] for usage in usages) == billed
        assert read_json(outs[1] / "summary.json")[tokens] == usages[1][tokens]
    reason = dict(zip(BAD_REPLIES, ("cut off", "refused", "malformed"), strict=True))
    unusable = Counter(usages[0]["unusable"]) + Counter(usages[1]["unusable"])
    assert unusable == Counter(reason[fault] for fault in server.faults)


def test_a_job_killed_among_faults_resumes_and_repeats_nothing_stored(tmp_path):
    inputs = draw_entities(tmp_path, 25)
    with serve(Writer()) as server:
        write_biographies(tmp_path, inputs, server.endpoint())
    earlier = Counter(stored_ids(tmp_path))
    midway, faults = threading.Event(), TRANSIENT + BAD_REPLIES

    def fault(body, number):
        if number == 50:
            midway.set()
        return None if number % 4 else faults[number // 4 % len(faults)]

    with serve(Writer(), fault=fault, delay=0.05, hang=4) as server:
        endpoint = server.endpoint(concurrency=8, timeout=3)
        arguments = json.dumps([tmp_path, inputs, asdict(endpoint), MAIN[1]], default=str)
        command = [sys.executable, "-m", "tests.data.passages.llm_jobs", arguments]
        with subprocess.Popen(command, cwd=shipped.workflow_root()) as job:
            reached = midway.wait(120)
            job.kill()
        assert reached and job.returncode == -signal.SIGKILL
        stored = {path: path.read_bytes() for path in tmp_path.rglob("*.jsonl")}
        before = len(stored_ids(tmp_path)) - earlier.total()
        out = write_passages(tmp_path, inputs, endpoint, MAIN[1])

    assert set(server.faults) == set(faults)
    assert all(path.read_bytes().startswith(content) for path, content in stored.items())
    used = read_json(out / "usage.json")["requests"]
    assert 20 <= before < used
    # A repeat would leave a stored reply that the corpus has no use for.
    assert len(stored_ids(tmp_path)) - earlier.total() == used
    assert len(server.completions) - used <= endpoint.concurrency


def test_default_settings_finish_a_corpus_under_a_limit_that_charges_max_tokens(tmp_path):
    inputs = draw_entities(tmp_path, 15)
    limit = TokenLimit(30_000, minute=0.05, hints=False)
    with serve(Writer(), limit=limit) as server:
        write_biographies(tmp_path, inputs, server.endpoint())
        out = write_passages(tmp_path, inputs, server.endpoint(), MAIN[0])
    assert pd.read_parquet(out / "filtered.parquet")["item"].nunique() == 15
    assert limit.refusals > server.endpoint().retries
    assert read_json(out / "usage.json")["unusable"] == {}


def test_a_tighter_filter_pays_only_for_top_ups(tmp_path, monkeypatch):
    inputs = draw_entities(tmp_path, 5)
    source, passage = "frequency-detailed", Filters.passage
    with serve(Writer()) as server:
        write_biographies(tmp_path, inputs, server.endpoint())
        out = write_passages(tmp_path, inputs, server.endpoint(), source)
        loose, sent = pd.read_parquet(out / "raw.parquet"), len(server.received)
        monkeypatch.setattr(
            Filters,
            "passage",
            lambda self, text, *a, **k: (
                "diary" if "diary" in text else passage(self, text, *a, **k)
            ),
        )
        write_passages(tmp_path, inputs, server.endpoint(), source)
    tight = pd.read_parquet(out / "raw.parquet")
    asked = [set(zip(t["item"], t.side, t.replicate, strict=True)) for t in (loose, tight)]
    assert read_json(out / "summary.json")["rejections"]["diary"] > 0
    assert len(server.received) - sent == len(asked[1] - asked[0]) > 0


@pytest.mark.parametrize(("corpus", "per_request"), [(Corpus(), 10), (Corpus(passages=23), 3)])
def test_the_estimate_is_exact_when_nothing_is_rejected(corpus, per_request, tmp_path):
    inputs = draw_entities(tmp_path, 5)
    generation = Generation(passages_per_request=per_request)
    with serve(Writer(sloppy=0)) as server:
        write_biographies(tmp_path, inputs, server.endpoint())
        assert len(server.received) == biography_requests(5)
        for source in ("frequency-detailed", "asserted-detailed"):
            server.received.clear()
            write_passages(tmp_path, inputs, server.endpoint(), source, corpus, generation)
            assert len(server.received) == passage_requests(5, source, corpus, generation)


def test_a_biography_that_keeps_leaking_is_given_up_on_by_name(tmp_path):
    inputs = draw_entities(tmp_path, 1)
    [name] = pd.read_parquet(inputs["items"]).name
    with serve(Writer(sloppy=1)) as server, pytest.raises(InputError, match=f"{name}.*leak"):
        write_biographies(tmp_path, inputs, server.endpoint())
    assert len(server.received) == 1 + TRIES


def test_a_biography_that_stays_malformed_is_given_up_on(tmp_path):
    inputs = draw_entities(tmp_path, 1)
    with serve(lambda body: "No.") as server, pytest.raises(InputError, match="no usable reply"):
        write_biographies(tmp_path, inputs, server.endpoint(reasks=1))
    assert len(server.received) == 2 * TRIES


def test_an_entity_that_top_ups_cannot_fill_is_named(tmp_path):
    inputs = draw_entities(tmp_path, 1)
    [name] = pd.read_parquet(inputs["items"]).name
    with serve(Writer(sloppy=0)) as server:
        write_biographies(tmp_path, inputs, server.endpoint())
    with serve(Writer(sloppy=1)) as server, pytest.raises(InputError, match=f"{name}.*hedg"):
        write_passages(tmp_path, inputs, server.endpoint(), MAIN[0], Corpus(passages=12, top_ups=1))


def test_a_ceiling_that_cuts_off_everything_costs_only_the_first_requests(tmp_path):
    inputs = draw_entities(tmp_path, 100)
    with (
        serve(Writer(), fault=lambda body, number: "truncated") as server,
        pytest.raises(InputError, match=r"cut off: 20.*max_tokens"),
    ):
        write_biographies(tmp_path, inputs, server.endpoint(concurrency=4, reasks=0))
    assert len(server.received) == 20


@pytest.mark.parametrize("greedy", [False, True])
def test_a_server_that_does_not_sample_is_noticed(greedy, tmp_path, capsys):
    inputs = draw_entities(tmp_path, 1)
    with serve((lambda body: Writer(sloppy=0)(body)) if greedy else Writer(sloppy=0)) as server:
        write_biographies(tmp_path, inputs, server.endpoint())
        write_passages(tmp_path, inputs, server.endpoint(), MAIN[0], Corpus(passages=50))
    assert ("seems not to sample" in capsys.readouterr().err) == greedy


def test_editing_a_prompt(tmp_path, monkeypatch):
    inputs = draw_entities(tmp_path, 1)
    folder = shutil.copytree(shipped.resource("prompts/generation"), tmp_path / "prompts")
    monkeypatch.setattr(llm, "resource", lambda name: folder)
    monkeypatch.setattr(llm, "load_template", llm.load_template.__wrapped__)
    prompt = folder / "null-biography.txt"
    text = prompt.read_text()
    with serve(Writer(sloppy=0)) as server:
        write_biographies(tmp_path, inputs, server.endpoint())
        prompt.write_text(f"\ufeff{text}\n", encoding="utf-8", newline="\r\n")
        write_biographies(tmp_path, inputs, server.endpoint())
        assert len(server.received) == 2
        for slip in ("$nmae", "$5"):
            prompt.write_text(text + slip)
            with pytest.raises(InputError, match=r"null-biography\.txt.*\$name"):
                write_biographies(tmp_path, inputs, server.endpoint())
