"""The real training and readout steps: what their canaries notice, and what they let pass."""

import json
import shutil
from contextlib import chdir
from pathlib import Path
from unittest import mock

import pytest
import torch

from probcoupling.errors import InputError
from probcoupling.models.hardware import CPU
from probcoupling.models.tiny import write_tiny_model
from probcoupling.synthetic.settings import Schedule
from probcoupling.training import loop, passages
from probcoupling.training.recipe import Lora
from probcoupling.workflow.job import Job
from probcoupling.workflow.store import fingerprint, running
from probcoupling.workflow.store.canary import Canary
from probcoupling.workflow.store.entries import Store
from tests.workflow.in_process import load_study, run

RUN = "results/own/runs/occupation/mine/frequency-concise"
TRAINING, READOUTS = f"{RUN}/lora/0/training.json", f"{RUN}/lora/0/readouts.parquet"
STUDY = {
    "models": ["mine"],
    "registry": {"mine": {"id": "model", "size": 0.001, "chat": True}},
    "datasets": ["occupation"],
    "entities": 4,
    "seeds": [0],
    "wordings": 1,
    "corpus": {"passages": 12},
    "lora": {"epochs": 1},
    "experiments": {"install": [{"sources": ["frequency-concise"], "methods": ["lora"]}]},
}


def study(precision="float32"):
    return load_study(study="own.yaml", precision=precision)


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("canary")
    with chdir(folder), mock.patch.dict("os.environ"):
        write_tiny_model("qwen3", Path("model"))
        Path("own.yaml").write_text(json.dumps(STUDY))
        assert run(study(), READOUTS) == ["train_lora", "read_trained"]
    return folder


@pytest.fixture
def trained(first_run, here):
    shutil.copytree(first_run, here, symlinks=True, dirs_exist_ok=True)


@pytest.fixture
def upgraded(trained, monkeypatch):
    """Another version of the code, as far as the store can tell."""
    monkeypatch.setitem(fingerprint.library_versions(), "torch", "99")


def vouched_for(output):
    spec, store = study().jobs[output].spec(), Store(Path("store"))
    canary = Canary(spec, store, CPU)
    canary.run(1)
    assert canary.results, "the canary must run, and not merely fail"
    (entry,) = store.entries(spec.key())
    return canary.vouches_for(entry.origin.canaries)


def changed(owner, name, change):
    """A patch that passes the original function to `change`, before its arguments."""
    original = getattr(owner, name)
    return mock.patch.object(owner, name, lambda *a, **k: change(original, *a, **k))


def adamw(**options):
    return changed(torch.optim.AdamW, "__init__", lambda f, *a, **k: f(*a, **k | options))


def without_decay(init, optimizer, groups, **options):
    init(optimizer, [group | {"weight_decay": 0.0} for group in groups], **options)


CHANGES = {
    "schedule": changed(loop, "learning_rate", lambda f, recipe, at, all: f(recipe, at, all + 1)),
    "loss": changed(loop.Learner, "packs", lambda f, self, batch, total: f(self, batch, total + 1)),
    "LoRA scale": mock.patch.object(Lora, "scale", property(lambda r: 1.01 * r.alpha / r.rank)),
    "batch order": changed(loop, "batches", lambda f, rows, size, seed, _: f(rows, size, seed, 0)),
    "end token": changed(passages, "tokenize", lambda f, *a: [row[:-1] for row in f(*a)]),
    "long passages": changed(passages, "tokenize", lambda f, *a: [row[:256] for row in f(*a)]),
    "best epoch": mock.patch.object(loop, "_overwrite"),
    "weight decay": changed(torch.optim.AdamW, "__init__", without_decay),
    "second moment": adamw(betas=(0.9, 0.99)),
    "epsilon": adamw(eps=1e-6),
}


@pytest.mark.parametrize(
    "name",
    [*list(CHANGES)[:3], *(pytest.param(n, marks=pytest.mark.slow) for n in list(CHANGES)[3:])],
)
def test_a_change_to_training_is_noticed(upgraded, name):
    with CHANGES[name]:
        assert not vouched_for(TRAINING)


def in_two_passes(packs, learner, batch, total):
    return [one for part in (batch[:1], batch[1:]) if part for one in packs(learner, part, total)]


def test_other_rounding_passes(upgraded):
    with changed(loop.Learner, "packs", in_two_passes):
        assert vouched_for(TRAINING)


@pytest.mark.parametrize("change", [{"clip": 1.2}, {"weight_decay": 0.0}, {"decay": 0.3}])
def test_the_from_scratch_canary_feels_each_part_of_the_schedule(here, change):
    def canary_of(schedule):
        cell = {"size": "S", "events": 64, "condition": "paired", "seeds": [0]}
        job = Job(step="scratch", output="", settings=cell | {"schedule": schedule}, experiment="")
        canary = Canary(job.spec(), Store(here), CPU)
        canary.run(1)
        return canary

    usual = canary_of(Schedule())
    assert usual.vouches_for(usual.results)
    assert not canary_of(Schedule(**change)).vouches_for(usual.results)


def test_a_harmless_upgrade_computes_nothing(upgraded):
    assert run(study(), READOUTS) == []


@pytest.mark.slow
def test_the_real_chat_template_counts(upgraded):
    from transformers import PreTrainedTokenizerBase

    with changed(PreTrainedTokenizerBase, "get_chat_template", lambda f, *a, **k: "x" + f(*a, **k)):
        assert not vouched_for(READOUTS)


def test_each_precision_has_its_own_runs(trained):
    assert run(study("bfloat16"), TRAINING) == ["train_lora"]
    assert json.loads(Path(TRAINING).read_text())["precision"] == "bfloat16"
    assert run(study("float32"), READOUTS) == []
    assert json.loads(Path(TRAINING).read_text())["precision"] == "float32"


def change_the_model():
    weights = Path("model/model.safetensors")
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))


@pytest.mark.parametrize("when", ["import_step", "compute"])
def test_a_model_that_changes_after_it_was_locked_files_nothing(trained, when):
    run(study(), TRAINING)
    before = set(Path("store/runs").rglob("*"))
    change = changed(running, when, lambda f, *a, **k: (f(*a, **k), change_the_model()))
    with change, pytest.raises(InputError, match="changed after it was locked"):
        run(study(), TRAINING, forced=[TRAINING])
    assert set(Path("store/runs").rglob("*")) == before
    assert run(study(), TRAINING) == ["train_lora"]
