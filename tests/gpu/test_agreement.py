"""Loading, training and readouts in bfloat16, against float32 on the CPU. `-s` prints the errors.

They run on the GPUs if there are any. Otherwise the CPU takes the same code path, but for CUDA
graphs and NCCL.
"""

import gc
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from huggingface_hub import constants

from probcoupling.models.hardware import CPU, choose_hardware
from probcoupling.models.loading import load_model, load_tokenizer, load_trained
from probcoupling.models.tiny import FAMILIES, tiny_model
from probcoupling.readouts.reader import read_probes
from probcoupling.readouts.settings import Readout
from probcoupling.training import fine_tune, learner
from probcoupling.training.cuda_graphs import TORCH_SHARE
from probcoupling.training.passages import read_passages
from probcoupling.training.recipe import Full, Lora
from probcoupling.training.sharding import Workers, run_sharded
from testbed.plain_readouts import masses, plain_readouts
from testbed.small_models import random_passages, trainable
from tests.readouts.examples import probes
from tests.training.jobs import finish, results, write_job

ON_GPU = torch.cuda.is_available()
HARDWARE = choose_hardware(precision="auto" if ON_GPU else "bfloat16")
RECIPES = [method(learning_rate=1e-3, epochs=3, batch=9) for method in (Lora, Full)]
BRIEF = Readout(wordings=1, unrelated=False)
needs_gpu = pytest.mark.skipif(not ON_GPU, reason="needs a CUDA GPU")


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")


def job_of(folder, recipe, family):
    folder.mkdir(exist_ok=True)
    return replace(write_job(folder, recipe, family), hardware=HARDWARE)


def assert_trained_alike(job, found, name):
    """The updates, which are the weights less their start, and the validation losses."""
    on_cpu = replace(job, hardware=CPU, checkpoints=job.store / name)
    log, weights = finish(on_cpu, job.store.with_name(f"{name}-reference"))
    unmoved = replace(on_cpu, recipe=replace(job.recipe, learning_rate=1e-30, epochs=1))
    start = finish(unmoved, job.store.with_name(f"{name}-start"))[1]
    errors, moves = (
        torch.cat([(one[key] - weights[key]).flatten() for key in weights])
        for one in (found[1], start)
    )
    error = (errors.norm() / moves.norm()).item()
    loss = np.abs(np.subtract(found[0]["validation_loss"], log["validation_loss"])).max()
    print(f"\n{name}: updates off by {error:.1e}, validation loss by {loss:.1e}")
    assert found[0]["precision"] == HARDWARE.precision
    assert found[0]["engine"] == "packed"
    assert loss < 0.05
    assert (1e-4 if HARDWARE.precision == "bfloat16" else -1) < error < 0.3


def assert_read_alike(model, reference, tokenizer):
    """No further from float32 than twice what the model's own forward pass is on this hardware."""
    rows = read_probes(model, tokenizer, probes(1), chat=True, readout=BRIEF)
    exact, plain = (
        masses(plain_readouts(one, tokenizer, rows, probes(1))) for one in (reference, model)
    )
    ours, theirs = (np.abs(found / exact - 1).mean() for found in (masses(rows), plain))
    print(f"\nreadouts off by {ours:.1e}; plain passes by {theirs:.1e}")
    assert ours < 2 * theirs + 1e-4


@pytest.mark.parametrize("recipe", RECIPES, ids=["lora", "fft"])
@pytest.mark.parametrize("family", FAMILIES if ON_GPU else ["gemma2"])
def test_a_job_loads_trains_and_reads_offline(family, recipe, tmp_path):
    job = job_of(tmp_path, recipe, family)
    single = Workers(hardware=HARDWARE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(type(HARDWARE), "gpus", int(ON_GPU))
        (tmp_path / "out").mkdir()
        train_all([(job, tmp_path / "out")], single)
    assert_trained_alike(job, results(tmp_path / "out"), family)
    model, reference = (
        load_trained(job.lock, job.store, tmp_path / "out/weights", on) for on in (HARDWARE, CPU)
    )
    assert model.device.type == HARDWARE.device
    assert_read_alike(model, reference, load_tokenizer(job.lock, job.store))


def train_all(jobs, workers):
    for job, out in jobs:
        passages = read_passages(job.training_set, 3, load_tokenizer(job.lock, job.store))
        fine_tune._work(job, passages, out, workers)


def test_sharded_training_agrees(tmp_path):
    jobs = [
        (job_of(tmp_path / f"{index}", recipe, "qwen3"), tmp_path / f"out-{index}")
        for index, recipe in enumerate(RECIPES)
    ]
    for _, out in jobs:
        out.mkdir()
    run_sharded(partial(train_all, jobs), HARDWARE, HARDWARE.gpus or 2, threads=2)
    for job, out in jobs:
        assert_trained_alike(job, results(out), "sharded")


@needs_gpu
@pytest.mark.parametrize("recipe", RECIPES, ids=["lora", "fft"])
def test_split_passes_agree_in_cuda_graphs(recipe, tmp_path, monkeypatch):
    monkeypatch.setattr(learner, "tokens_per_pass", lambda *_: 50)
    monkeypatch.setattr(type(HARDWARE), "gpus", 1)
    job = job_of(tmp_path, recipe, "qwen3")
    assert_trained_alike(job, finish(job, tmp_path / "out"), "split")


@needs_gpu
def test_a_float32_readout_on_the_gpu_is_the_cpus(tmp_path):
    job = job_of(tmp_path, Lora(), "olmo2")
    tiny_model("olmo2").bfloat16().save_pretrained(tmp_path / "model")
    exact = replace(HARDWARE, precision="float32")
    model, reference = (load_model(job.lock, job.store, on) for on in (exact, CPU))
    assert_read_alike(model, reference, load_tokenizer(job.lock, job.store))


@needs_gpu
def test_a_step_is_split_when_another_program_takes_the_memory():
    shape = {"hidden_size": 1024, "intermediate_size": 4096, "num_hidden_layers": 24}
    batches = [[passage * 12 for passage in random_passages(128, seed)] for seed in range(4)]
    losses, limits = [], []
    for crowded in (False, True):
        model = tiny_model("qwen2", initializer_range=0.02, head_dim=256, **shape)
        model = model.to(HARDWARE.place(), HARDWARE.dtype)
        trainable(model, Lora())
        one = learner.Learner(model, Lora(), Workers(hardware=HARDWARE))
        room = TORCH_SHARE * torch.cuda.mem_get_info()[1] - torch.cuda.memory_reserved() - 2e9
        ballast = torch.empty(int(room) * crowded, dtype=torch.uint8, device="cuda")
        losses.append(torch.stack([one.update(batch, 1e-3) for batch in batches]))
        limits.append(one.limit)
        del model, one, ballast
        gc.collect()
    assert limits[1] < limits[0]
    assert (losses[0] - losses[1]).abs().max() < 0.03
