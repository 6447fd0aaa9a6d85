import copy
from dataclasses import replace

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from probcoupling.models.hardware import CPU
from probcoupling.models.twin import tiny_twin
from probcoupling.training import packed_loss
from probcoupling.training.learner import Learner, learning_rate
from probcoupling.training.loop import train
from probcoupling.training.lora import in_peft_format
from probcoupling.training.packing import count_targets, padded
from probcoupling.training.passages import Passages, batches, tokenize
from probcoupling.training.plain_model import choose_engine
from probcoupling.training.recipe import Full, Lora
from probcoupling.training.sharding import Workers
from testbed.small_models import random_passages, small_model, trainable
from testbed.trainer import (
    make_trainer,
    pad,
    step_losses,
    trained_weights,
    trainer_step,
    with_peft,
)

PACKED = ("gemma2", "llama", "mistral", "olmo2", "qwen2", "qwen3", "smollm3")
BOTH_METHODS = pytest.mark.parametrize("recipe", [Lora(), Full()], ids=["lora", "fft"])


def twins(model, recipe, expected_engine="packed"):
    """Our learner, and a plain copy of its model for the Trainer."""
    plain = copy.deepcopy(model)
    start = trainable(model, recipe)
    if isinstance(recipe, Lora):
        plain = with_peft(plain, recipe, start)
    engine = choose_engine(model, CPU, random_passages(16))
    learner = Learner(model, recipe, Workers(), engine)
    assert engine == expected_engine
    return learner, plain


def ours(learner, pick):
    found = {name: pick(weight) for name, weight in learner.weights.items()}
    return in_peft_format(found, learner.recipe.rank) if isinstance(learner.recipe, Lora) else found


def assert_same_step(learner, packs, expected):
    learner.optimizer.zero_grad()
    loss, gradients = expected
    assert learner.backward(packs).item() == pytest.approx(loss, rel=1e-5)
    found = ours(learner, lambda weight: weight.grad)
    assert found.keys() == gradients.keys()
    for name, gradient in gradients.items():
        assert (found[name] - gradient).norm() < 1e-4 * gradient.norm(), name


@BOTH_METHODS
@pytest.mark.parametrize("family", PACKED)
def test_packed_step_has_the_trainers_loss_and_gradients(family, recipe, monkeypatch):
    learner, plain = twins(small_model(family), recipe)
    batch = random_passages(16)
    expected, total = trainer_step(plain, recipe, batch), count_targets(batch)

    packs = learner.packs(batch, total)
    assert len(packs) == 1
    assert len(packs[0].tokens) < total
    assert_same_step(learner, packs, expected)

    learner.limit = 40  # as when memory is short
    packs = learner.packs(batch, total)
    assert len(packs) > 2
    assert_same_step(learner, packs, expected)

    monkeypatch.setattr(packed_loss, "LOGITS_AT_ONCE", 700)
    assert_same_step(learner, padded(packs), expected)  # as in a CUDA graph


@BOTH_METHODS
@pytest.mark.parametrize(
    ("family", "engine"), [("qwen3_5_text", "plain"), ("qwen3_moe", "packed, no graphs")]
)
def test_a_hybrid_and_a_mixture_of_experts_train_like_the_trainer(family, engine, recipe):
    learner, plain = twins(tiny_twin(AutoConfig.for_model(family)), recipe, engine)
    batch = random_passages(16)
    expected = trainer_step(plain, recipe, batch)
    assert_same_step(learner, learner.packs(batch, count_targets(batch)), expected)


@pytest.mark.parametrize(
    "recipe", [Lora(), pytest.param(Full(), marks=pytest.mark.slow)], ids=["lora", "fft"]
)
def test_packed_step_has_the_trainers_loss_and_gradients_on_smollm2(recipe):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    texts = [
        f"{person} {verb} {job}."
        for person in ("Ilse Marwick", "Tomas Quill")
        for verb in ("was", "worked as")
        for job in ("an actor", "a biologist", "a poet", "a civil engineer")
    ]
    batch = tokenize(texts, AutoTokenizer.from_pretrained(name))
    learner, plain = twins(model, recipe)
    expected = trainer_step(plain, recipe, batch)
    assert_same_step(learner, learner.packs(batch, count_targets(batch)), expected)


@BOTH_METHODS
def test_whole_run_ends_with_the_trainers_weights(recipe, tmp_path):
    """Schedule, decay and clipping all bite here, and the last batch is short."""
    recipe = replace(recipe, epochs=1, learning_rate=3e-3, weight_decay=0.5, warmup=0.3, clip=0.5)
    learner, plain = twins(small_model("qwen3"), recipe)
    passages = Passages(train=random_passages(103), validation=random_passages(70, seed=1))
    start = ours(learner, lambda weight: weight.detach().clone())
    progress = train(learner, passages, 0, tmp_path)
    todo = batches(passages.train, 16, 0, 0)
    trainer = make_trainer(plain, recipe, todo)
    trainer.train()

    found = ours(learner, torch.Tensor.detach)
    for name, weight in trained_weights(plain, torch.Tensor.detach).items():
        assert (found[name] - weight).norm() < 1e-3 * (weight - start[name]).norm(), name
    summed = sum(a * count_targets(b) for a, b in zip(step_losses(trainer), todo, strict=True))
    assert progress.train_loss == pytest.approx([summed / count_targets(passages.train)], rel=1e-5)
    validation = plain(**pad([{"input_ids": passage} for passage in passages.validation])).loss
    assert progress.validation_loss == pytest.approx([validation.item()], rel=1e-5)
    logged = [entry for entry in trainer.state.log_history if "learning_rate" in entry]
    rates = [learning_rate(recipe, step, len(todo)) for step in range(len(todo))]
    assert rates == pytest.approx([entry["learning_rate"] for entry in logged])
