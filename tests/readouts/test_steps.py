"""Fetching and the read steps, on files."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from huggingface_hub import constants
from peft import LoraConfig, PeftModel, get_peft_model

from probcoupling.errors import InputError
from probcoupling.models.hardware import CPU, Hardware
from probcoupling.models.loading import load_model, load_tokenizer, load_trained
from probcoupling.models.lock import Lock, read_lock
from probcoupling.models.tiny import tiny_model, write_tiny_model
from probcoupling.readouts import protocol
from probcoupling.readouts.reader import read_probes
from probcoupling.readouts.readout_file import SCHEMA, read_provenance
from probcoupling.readouts.settings import Readout
from probcoupling.readouts.tree import CPU_LIMITS
from probcoupling.steps.read import read_icl, read_trained, read_untouched
from probcoupling.steps.train import fetch
from testbed.plain_readouts import assert_matches_plain_passes, masses
from testbed.tasks import make_task
from tests.readouts import examples

BRIEF = Readout(wordings=1)


@pytest.fixture
def task(tmp_path):
    return lambda name, **inputs: make_task(tmp_path / name, inputs)


@pytest.fixture
def fetched(task):
    def lock_of(model_id, chat=True):
        job = task("model")
        fetch(job, model_id=str(model_id), revision="main", chat=chat)
        return read_lock(job.out / "lock.json")

    return lock_of


@pytest.fixture
def inputs(fetched, tmp_path):
    fetched("random/qwen3")
    examples.probes(3).to_parquet(tmp_path / "probes.parquet")
    examples.training_set(3).to_parquet(tmp_path / "training_set.parquet")
    files = {name: tmp_path / f"{name}.parquet" for name in ("probes", "training_set")}
    return files | {"lock": tmp_path / "model" / "lock.json"}


def test_a_random_model_has_the_same_revision_every_time(fetched):
    assert fetched("random/gemma2") == fetched("random/gemma2") != fetched("random/olmo2")


def test_a_folders_revision_follows_its_contents(fetched, tmp_path):
    folder = tmp_path / "mine"
    write_tiny_model("qwen2", folder)
    first = fetched(folder)
    (folder / "config.json").touch()
    assert fetched(folder) == first
    tiny_model("qwen2", initializer_range=0.1).save_pretrained(folder)
    assert fetched(folder).revision != first.revision


def test_a_hub_revision_stays_where_it_was_first_found(fetched, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    repository = tmp_path / "hub" / "models--lab--model"
    (repository / "refs").mkdir(parents=True)
    for commit, family in [("a" * 40, "olmo2"), ("b" * 40, "qwen2")]:
        write_tiny_model(family, repository / "snapshots" / commit)
        (repository / "refs" / "main").write_text(commit)
        lock = fetched("lab/model")
        assert lock.revision == "a" * 40
    assert load_model(lock, tmp_path / "store", CPU).config.model_type == "olmo2"


def test_a_real_hub_model_is_pinned_to_a_commit(fetched):
    assert len(bytes.fromhex(fetched("HuggingFaceTB/SmolLM2-135M-Instruct").revision)) == 20


def test_what_cannot_be_fetched_or_loaded_is_named(fetched, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    base = tmp_path / "base"
    write_tiny_model("qwen2", base)
    (base / "chat_template.jinja").unlink()
    for model_id, message in [
        ("random/qwen9", "families are qwen2"),
        ("lab/absent", "lab/absent is no folder"),
        (tmp_path / "no" / "such", "such is no folder"),
        (tmp_path, "has no config.json"),
        (base, "has no chat template"),
    ]:
        with pytest.raises(InputError, match=message):
            fetched(model_id)
    assert not fetched(base, chat=False).chat
    with pytest.raises(InputError, match=r"lab/absent .* cannot be read on this machine"):
        load_model(Lock(model_id="lab/absent", revision="a" * 40, chat=False), tmp_path, CPU)


def test_the_file_holds_the_models_own_probabilities_and_their_provenance(task, inputs):
    job, lock = task("run", **inputs), read_lock(inputs["lock"])
    read_untouched(job, readout=BRIEF)
    rows = pd.read_parquet(job.out / "readouts.parquet")
    assert list(rows) == SCHEMA.names
    assert rows.digits.notna().equals(rows.kind == "confidence")
    assert rows.groupby("item").target.first().tolist() == [0.3, 0.9, 0.5]
    model, tokenizer = load_model(lock, job.store, CPU), load_tokenizer(lock, job.store)
    assert_matches_plain_passes(model, tokenizer, rows, examples.probes(3))
    provenance = read_provenance(job.out / "readouts.parquet")
    assert provenance.pop("versions")["torch"].split("+")[0] == torch.__version__.split("+")[0]
    assert provenance == {
        "format": 2,
        "model_id": "random/qwen3",
        "revision": lock.revision,
        "spec": {"step": "test"},
        "spec_hash": "abc",
        "device": "cpu",
        "dtype": "float32",
        "engine": "tree",
    }


def test_one_draw_serves_both_readouts_and_the_control_gets_another(task, inputs):
    job = task("run", **inputs)
    read_icl(job, readout=BRIEF, passages=10, seed=0, independent_draw=True)
    rows = pd.read_parquet(job.out / "readouts.parquet").query("item == 'person-0'")
    context = rows.prompt.str.removeprefix("<|turn|>user\n").str.split("\n\n").str[0]
    (shared,) = context[rows.kind != "letter-redrawn"].unique()
    (redrawn,) = context[rows.kind == "letter-redrawn"].unique()
    assert shared != redrawn
    assert shared.count("baker") == redrawn.count("baker") == 3
    assert set(rows.realised) == {0.3}


def test_a_killed_readout_resumes_and_writes_the_same_bytes(task, inputs, monkeypatch):
    monkeypatch.setattr(
        "probcoupling.readouts.tree.CPU_LIMITS", replace(CPU_LIMITS, memory_bytes=1)
    )
    whole, killed = task("whole", **inputs), task("killed", **inputs)
    read_untouched(whole, readout=BRIEF)
    asked, ask = [], protocol.ask

    def ask_until_killed(probes, score, readout):
        asked.append(probes[0].item)
        if len(asked) == 3:
            raise KeyboardInterrupt
        return ask(probes, score, readout)

    monkeypatch.setattr(protocol, "ask", ask_until_killed)
    with pytest.raises(KeyboardInterrupt):
        read_untouched(killed, readout=BRIEF)
    min(killed.checkpoints.rglob("*.parquet")).write_bytes(b"PAR1")
    read_untouched(killed, readout=BRIEF)
    assert asked == ["person-0", "person-1", "person-2", "person-0", "person-2"]
    first, second = (job.out / "readouts.parquet" for job in (whole, killed))
    assert first.read_bytes() == second.read_bytes()


def save_training(folder, *, adapter, entities=3):
    """Weights that differ from those of random/qwen3, and the model that has them."""
    if adapter:
        torch.manual_seed(0)
        config = LoraConfig(
            r=14, lora_alpha=28, target_modules="all-linear", init_lora_weights=False
        )
        model = get_peft_model(tiny_model("qwen3"), config)
    else:
        model = tiny_model("qwen3", initializer_range=0.1)
    model.save_pretrained(folder / "weights")
    (folder / "training.json").write_text(json.dumps({"entities": entities}))
    return model.eval()


@pytest.mark.parametrize("adapter", [True, False], ids=["lora", "fft"])
def test_trained_weights_are_read(task, inputs, tmp_path, adapter):
    model = save_training(tmp_path, adapter=adapter)
    job = task("run", **inputs, training=tmp_path / "training.json")
    read_trained(job, readout=BRIEF)
    rows = pd.read_parquet(job.out / "readouts.parquet")
    assert_matches_plain_passes(model, examples.tiny("qwen3")[1], rows, examples.probes(3))
    assert rows.realised.equals(rows.target)


def test_entities_that_were_not_trained_on_are_not_read_as_trained(task, inputs, tmp_path):
    save_training(tmp_path, adapter=True, entities=2)
    with pytest.raises(InputError, match="person-2"):
        read_trained(task("run", **inputs, training=tmp_path / "training.json"), readout=BRIEF)


def test_an_adapter_is_applied_but_not_merged_in_bfloat16(inputs, tmp_path):
    exact = save_training(tmp_path, adapter=True)
    lock, tokenizer = read_lock(inputs["lock"]), examples.tiny("qwen3")[1]
    model = load_trained(
        lock, tmp_path / "store", tmp_path / "weights", Hardware("cpu", "bfloat16")
    )
    assert isinstance(model, PeftModel)
    readout = Readout(wordings=1, unrelated=False, completion=False)
    rounded, adapted, untouched = (
        np.log(masses(read_probes(m, tokenizer, examples.probes(1), chat=True, readout=readout)))
        for m in (model, exact, tiny_model("qwen3"))
    )
    assert np.abs(rounded - adapted).mean() < np.abs(untouched - adapted).mean() / 10
