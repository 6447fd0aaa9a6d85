"""The steps that fetch and fine-tune a model (section B.5)."""

from pathlib import Path

from probcoupling.atomic import write_json
from probcoupling.models.lock import read_lock
from probcoupling.steps.task import Task
from probcoupling.training.recipe import Full, Lora, Recipe


def fetch(
    task: Task, *, model_id: str, revision: str, chat: bool, tokenizer: str | None = None
) -> None:
    """Download a model once, and write the lock file that its jobs take as an input."""
    from probcoupling.models.fetching import fetch_model

    lock = fetch_model(model_id, revision, chat=chat, store=task.store, tokenizer=tokenizer)
    write_json(task.out / "lock.json", lock.to_json())


def train(
    task: Task, folder: Path, recipe: Recipe, entities: int, seed: int, every_epoch: bool = False
) -> None:
    """Leave the weights and their log in `folder`, unless it holds them already."""
    from probcoupling.training.fine_tune import FineTune, fine_tune_once

    job = FineTune(
        lock=read_lock(task.inputs["lock"]),
        training_set=task.inputs["training_set"],
        recipe=recipe,
        entities=entities,
        seed=seed,
        store=task.store,
        checkpoints=task.checkpoints,
        hardware=task.hardware,
        every_epoch=every_epoch,
    )
    fine_tune_once(job, folder, task.threads)


def train_lora(
    task: Task, *, recipe: Lora, entities: int, seed: int, every_epoch: bool = False
) -> None:
    """Install a source by training LoRA adapters."""
    train(task, task.out, recipe, entities, seed, every_epoch)


def train_full(
    task: Task, *, recipe: Full, entities: int, seed: int, every_epoch: bool = False
) -> None:
    """Install a source by full fine-tuning, and keep the weights."""
    train(task, task.out, recipe, entities, seed, every_epoch)
