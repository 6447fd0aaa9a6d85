"""Kills, twins and several processes must not change what a run ends with."""

import multiprocessing
import os
import signal
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
import torch

from probcoupling.models.loading import load_tokenizer
from probcoupling.training import fine_tune, learner
from probcoupling.training.checkpoints import Checkpoints
from probcoupling.training.passages import read_passages
from probcoupling.training.recipe import Full, Lora
from probcoupling.training.sharding import Workers, local_part, run_sharded
from tests.training.jobs import finish, results, write_job

SETTINGS = {"learning_rate": 2e-2, "epochs": 3, "batch": 13}  # 27 passages: 13, 13 and 1


class Interrupted(Exception):
    pass


def stop_at(step, stop, patch):
    """Checkpoint at every step, and call `stop` halfway through writing the one for `step`."""
    save = torch.save

    def save_or_stop(state, file):
        if state["progress"]["steps"] == step:
            file.write(b"half a checkpoint")
            file.flush()
            stop()
        save(state, file)

    patch.setattr(Checkpoints, "due", lambda self: True)
    patch.setattr(torch, "save", save_or_stop)


def interrupt():
    raise Interrupted


def be_killed(job, out):
    stop_at(6, lambda: os.kill(os.getpid(), signal.SIGKILL), pytest.MonkeyPatch())
    finish(job, out)


@pytest.mark.parametrize("method", [Lora, Full])
def test_a_run_interrupted_again_and_again_ends_with_the_same_bytes(method, tmp_path, capsys):
    job = write_job(tmp_path, method(**SETTINGS))
    expected, _ = finish(job, tmp_path / "straight")
    assert expected["best_epoch"] < 3  # so the best weights have to survive too
    for step in (2, 4, 9):
        with pytest.MonkeyPatch.context() as patch, pytest.raises(Interrupted):
            stop_at(step, interrupt, patch)
            finish(job, tmp_path / f"until-{step}")
        assert [path.name for path in job.checkpoints.glob("*/step-*")] == [f"step-{step - 1:09}"]
    assert finish(job, tmp_path / "resumed")[0] == expected
    assert "Resuming training after step 8." in capsys.readouterr().err


def test_a_run_killed_while_writing_a_checkpoint_ends_with_the_same_bytes(tmp_path, capsys):
    job = write_job(tmp_path, Full(**SETTINGS))
    expected, _ = finish(job, tmp_path / "straight")
    spawning = multiprocessing.get_context("spawn")
    process = spawning.Process(target=be_killed, args=(job, tmp_path / "killed"))
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    assert finish(job, tmp_path / "resumed")[0] == expected
    assert "Resuming training after step 5." in capsys.readouterr().err


@pytest.mark.parametrize("damage", ["purged", "truncated", "overwritten"])
def test_a_damaged_checkpoint_is_dropped(damage, tmp_path):
    checkpoints = Checkpoints(tmp_path, Workers(), 0)
    checkpoints.save(10, {"now": torch.ones(10_000)})
    (path,) = tmp_path.rglob("*.pt")
    whole = path.read_bytes()
    path.write_bytes(whole[:-99] if damage == "truncated" else whole.replace(b"\x80?", b"\0\0", 9))
    if damage == "purged":
        path.unlink()
    assert checkpoints.load() is None
    checkpoints.save(1, {"by": "a new start"})
    assert checkpoints.load() == {"by": "a new start"}


def test_a_twin_that_is_behind_or_level_cannot_spoil_a_checkpoint(tmp_path):
    first, twin = Checkpoints(tmp_path, Workers(), 0), Checkpoints(tmp_path, Workers(), 0)
    first.save(10, {"by": "first"})
    twin.save(9, {"by": "twin"})
    twin.save(10, {"by": "twin"})
    assert first.load() == {"by": "first"}
    assert len(list(tmp_path.glob("*/*"))) == 1


def split_interrupt_and_resume(jobs, workers):
    """In each worker: passes too small for its share of a batch, and a restart midway."""
    learner.tokens_per_pass = lambda *arguments: 60 + 20 * workers.rank
    for job, out in jobs:
        passages = read_passages(job.training_set, 3, load_tokenizer(job.lock, job.store))
        with pytest.MonkeyPatch.context() as patch, pytest.raises(Interrupted):
            stop_at(6, interrupt, patch)
            fine_tune._work(job, passages, out, workers)
        fine_tune._work(job, passages, out, workers)


def note_what_is_held(job, out, workers):
    """How many numbers this worker has on its device whenever another tensor arrives there."""
    model, held = fine_tune._trainable_model(job, workers, job.hardware), []
    assert all(weight.is_meta == (workers.rank > 0) for weight in model.parameters())
    total, receive = model.num_parameters(), Workers._from_first

    def counting(self, tensor):
        held.append(sum(local_part(p).numel() for p in model.parameters() if not p.is_meta))
        return receive(self, tensor)

    Workers._from_first = counting
    learner.Learner(model, job.recipe, workers)
    if workers.rank:
        out.write_text(str(max(held) / total))


def test_a_sharded_worker_never_holds_the_whole_model(tmp_path, loopback):
    job = write_job(tmp_path, Full(), num_hidden_layers=32)
    run_sharded(partial(note_what_is_held, job, tmp_path / "share"), job.hardware, 2, threads=2)
    assert 0.4 < float((tmp_path / "share").read_text()) < 0.6


def assert_close(found, expected):
    (log, weights), (expected_log, expected_weights) = found, expected
    assert log["best_epoch"] == expected_log["best_epoch"]
    for key in ("train_loss", "validation_loss"):
        assert log[key] == pytest.approx(expected_log[key], rel=1e-4)
    assert weights.keys() == expected_weights.keys()
    for name, weight in expected_weights.items():
        assert (weights[name] - weight).norm() < 1e-3 * weight.norm(), name


@pytest.fixture
def loopback(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if Path("/proc").exists() else "lo0")


def test_two_sharded_processes_agree_with_one(tmp_path, loopback):
    """With tied embeddings, and a last batch that leaves one process without a passage."""
    job = write_job(tmp_path, Full(**SETTINGS), tie_word_embeddings=True)
    assert_close(finish(job, tmp_path / "two", processes=2), finish(job, tmp_path / "one"))


@pytest.mark.slow
def test_two_sharded_processes_split_their_passes_and_resume(tmp_path, loopback, capfd):
    job = write_job(tmp_path, Full(**SETTINGS), "olmo2")
    lora = replace(job, recipe=Lora(**SETTINGS), checkpoints=tmp_path / "lora-checkpoints")
    jobs = [(job, tmp_path / "fft"), (lora, tmp_path / "lora")]
    for _, out in jobs:
        out.mkdir()
    run_sharded(partial(split_interrupt_and_resume, jobs), job.hardware, 2, threads=2)
    assert capfd.readouterr().err.count("Resuming training after step 5.") == 2
    for one, out in jobs:
        assert_close(results(out), finish(one, out.with_suffix(".alone")))
