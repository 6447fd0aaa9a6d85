"""What commit 30ea6a0 stored opens whole, and is reused where its numbers still hold."""

import json
import shutil
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest

from probcoupling.training import loop
from probcoupling.workflow.commands.prune import prune
from probcoupling.workflow.store import upgrade
from probcoupling.workflow.store.entries import Store
from probcoupling.workflow.store.status import CHECKED, statuses
from testbed.chat_server import serve
from tests.workflow.format_1.make import PROJECT, configure
from tests.workflow.in_process import load_study, run

RUNS = "results/trained/runs/occupation/tiny-random/frequency-concise"
TRAINING, READOUTS = f"{RUNS}/lora/0/training.json", f"{RUNS}/lora/0/readouts.parquet"
CELL = "results/trained/synthetic/S/16/paired/readouts.parquet"


@pytest.fixture(autouse=True)
def old(here):
    shutil.copytree(PROJECT, here, symlinks=True, dirs_exist_ok=True)


def study(**changes):
    return load_study(study="trained.yaml", **changes)


def test_the_first_run_keeps_adapters_and_cells_and_reads_again():
    store = Store(Path("store"))
    prune(store, Path("results"))
    assert not store.pruned.exists()
    planned = study()
    assert statuses(planned)[TRAINING] == CHECKED
    assert run(planned, READOUTS, CELL) == ["read_trained"]
    for path in (CELL, f"{RUNS}/lora/0/weights/adapter_model.safetensors"):
        assert Path(path).read_bytes() == (PROJECT / path).read_bytes()


@pytest.mark.slow
def test_an_old_adapter_gives_its_old_readouts():
    assert run(study(precision="float32"), READOUTS) == ["read_trained"]
    now, before = pd.read_parquet(READOUTS), pd.read_parquet(PROJECT / READOUTS)
    pd.testing.assert_frame_equal(now[before.columns], before, rtol=1e-4)


@pytest.mark.slow
def test_old_runs_are_found_though_the_data_is_now_written_in_other_bytes():
    write = pd.DataFrame.to_parquet
    with mock.patch.object(
        pd.DataFrame, "to_parquet", lambda *a, **k: write(*a, **k | {"compression": "gzip"})
    ):
        assert run(study(), TRAINING) == []
    data = "results/trained/data/occupation/sets/frequency-concise/training_set.parquet"
    assert Path(data).read_bytes() != (PROJECT / data).read_bytes()


@pytest.mark.slow
def test_an_old_corpus_can_be_frozen():
    shutil.move("results/trained/data", "frozen")
    assert run(study(frozen_corpus="frozen"), TRAINING) == []


def test_old_replies_are_not_paid_for_again(here):
    items = "results/hosted/tables/items.parquet"
    with serve(lambda body: "B") as server:
        configure(here, server.url)
        run(load_study(study="hosted.yaml"), items)
        assert not [body for body in server.received if "heavier" in json.dumps(body)]
    readouts = ["internal", "confidence"]
    assert pd.read_parquet(items)[readouts].equals(pd.read_parquet(PROJECT / items)[readouts])


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["schedule", "precision", "truncated", "keep_runs"])
def test_an_old_adapter_that_does_not_hold_is_trained_again(fault, monkeypatch):
    (entry,) = Path("store/runs/train_lora").glob("*/*")
    if fault == "schedule":
        monkeypatch.setattr(loop, "learning_rate", lambda recipe, *_: recipe.learning_rate)
    elif fault == "truncated":
        (entry / "weights/adapter_model.safetensors").write_bytes(b"")
    elif fault == "keep_runs":
        entry.symlink_to(entry.rename(entry.with_name("other-code")).name)
    precision = "bfloat16" if fault == "precision" else "auto"
    assert run(study(precision=precision), TRAINING) == ["train_lora"]


@pytest.mark.slow
@pytest.mark.parametrize("name", upgrade.first_format()["canaries"])
def test_todays_code_gives_every_shipped_canary(name, here):
    assert upgrade.gives_shipped_canary(name, here / "canary", 1)
