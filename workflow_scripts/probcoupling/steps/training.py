"""What the three training steps share."""

from pathlib import Path

from probcoupling.models.lock import read_lock
from probcoupling.steps.task import Task
from probcoupling.training.fine_tune import FineTune, fine_tune
from probcoupling.training.recipe import Recipe


def train_into(out: Path, task: Task, recipe: Recipe, entities: int, seed: int) -> None:
    job = FineTune(
        lock=read_lock(task.inputs["lock"]),
        training_set=task.inputs["training_set"],
        recipe=recipe,
        entities=entities,
        seed=seed,
        store=task.store,
        checkpoints=task.checkpoints,
        hardware=task.hardware,
    )
    fine_tune(job, out, task.threads)
