import math
from dataclasses import replace

import pandas as pd
import pytest
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM

from probcoupling.errors import InputError
from probcoupling.models.loading import load_model, load_tokenizer
from probcoupling.models.tiny import tiny_model
from probcoupling.training.learner import Learner
from probcoupling.training.lora import add_adapters
from probcoupling.training.passages import read_passages
from probcoupling.training.recipe import Full, Lora
from probcoupling.training.sharding import Workers
from testbed.small_models import random_passages
from testbed.trainer import pad
from tests.training.jobs import finish, write_job

OVERFITTING = {"learning_rate": 2e-2, "epochs": 4, "batch": 4}


@pytest.mark.parametrize("family", ["qwen3", "olmo2"])
@pytest.mark.parametrize("method", [Lora, Full])
def test_saved_weights_are_the_best_epochs_and_load_in_the_usual_way(method, family, tmp_path):
    job = write_job(tmp_path, method(**OVERFITTING), family)
    log, _ = finish(job, tmp_path / "out")
    losses = log["validation_loss"]
    assert log["train_loss"][-1] < log["train_loss"][0] - 0.1
    assert losses[log["best_epoch"] - 1] == min(losses) < losses[-1] - 1e-3

    if method is Lora:
        model = PeftModel.from_pretrained(
            load_model(job.lock, job.store, job.hardware), tmp_path / "out/weights"
        )
        adapters = [name for name, _ in model.named_parameters() if "lora_B" in name]
        assert len(adapters) == 7 * model.config.num_hidden_layers
    else:
        model = AutoModelForCausalLM.from_pretrained(tmp_path / "out/weights")
    model.set_attn_implementation("eager")
    passages = read_passages(job.training_set, 3, load_tokenizer(job.lock, job.store))
    loss = model(**pad([{"input_ids": passage} for passage in passages.validation])).loss
    assert loss.item() == pytest.approx(min(losses), rel=1e-5)


def test_outputs_depend_on_the_seed_and_the_entities_and_on_nothing_else(tmp_path):
    job = write_job(tmp_path, Lora(epochs=1))

    def files(name, **changes):
        finish(replace(job, **changes), tmp_path / name)
        paths = sorted(path for path in (tmp_path / name).rglob("*") if path.is_file())
        return [path.read_bytes() for path in paths]

    first = files("first")
    assert first == files("again")
    assert first[-1] != files("seed", seed=1)[-1]
    assert str(tmp_path).encode() not in b"".join(first)
    log, _ = finish(replace(job, entities=2), tmp_path / "two")
    assert (log["passages"], log["validation_passages"], log["steps"]) == (18, 2, 2)


def test_a_bfloat16_model_gets_float32_adapters_whose_filling_stays_zero():
    model = tiny_model("qwen2").bfloat16()
    add_adapters(model, Lora(), seed=0)
    learner = Learner(model, Lora(), Workers())
    for _ in range(3):
        learner.update(random_passages(16), 1e-2)
    for name, weight in learner.weights.items():
        by_rank = weight if name.endswith("lora_A") else weight.T
        assert weight.dtype == torch.float32
        assert by_rank[:14].any(dim=1).all()
        assert not by_rank[14:].any()


def short_of_memory(room):
    """A learner whose passes fail above `room` tokens, once they have left gradients behind."""
    learner = Learner(tiny_model("qwen2"), Full(), Workers())
    backward = learner.backward

    def backward_or_fail(packs):
        loss = backward(packs)
        if any(len(one.tokens) > room for one in packs):
            raise torch.OutOfMemoryError
        return loss

    learner.backward = backward_or_fail
    return learner


def test_a_step_that_runs_out_of_memory_is_taken_again_in_smaller_passes():
    roomy, cramped = short_of_memory(1000), short_of_memory(100)
    for seed in range(2):
        batch = random_passages(40, seed)
        torch.testing.assert_close(cramped.update(batch, 1e-3), roomy.update(batch, 1e-3))
    assert cramped.limit < 200 < roomy.limit
    torch.testing.assert_close(cramped.local_state(), roomy.local_state(), rtol=1e-3, atol=1e-5)
    with pytest.raises(InputError, match="too little memory"):
        short_of_memory(1).update(batch, 1e-3)


def test_a_loss_that_is_not_finite_fails_the_job_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("probcoupling.training.checkpoints.Checkpoints.due", lambda self: True)
    job = write_job(tmp_path, Lora())
    model = tiny_model("qwen3")
    model.model.norm.weight.data[0] = math.inf
    model.save_pretrained(tmp_path / "model")
    with pytest.raises(InputError, match="training loss is nan by step 1"):
        finish(job, tmp_path / "out")
    assert not list((tmp_path / "out").iterdir())
    assert not list(job.checkpoints.rglob("*.pt"))


def test_unusable_inputs_are_refused_with_their_cause(tmp_path):
    job = write_job(tmp_path, Lora(), max_position_embeddings=20)
    with pytest.raises(InputError, match=r"passage of \d+ tokens.*at most 20"):
        finish(job, tmp_path / "long")
    with pytest.raises(InputError, match=r"entities is 4.*holds 3"):
        finish(replace(job, entities=4), tmp_path / "many")
    pd.read_parquet(job.training_set).assign(split="train").to_parquet(job.training_set)
    with pytest.raises(InputError, match="no validation passages"):
        finish(job, tmp_path / "unsplit")


def test_changing_the_rank_alone_keeps_the_adapters_scale():
    assert (Lora().alpha, Lora(rank=4).scale, Lora(rank=4, alpha=28).scale) == (28, 2, 7)


@pytest.mark.parametrize("value", [-1, math.nan, math.inf])
@pytest.mark.parametrize("field", Lora.__dataclass_fields__)
def test_impossible_settings_are_named(field, value):
    with pytest.raises(InputError, match=f"^{field} "):
        Lora(**{field: value})
