"""Install a source by training LoRA adapters."""

from probcoupling.steps.task import Task
from probcoupling.steps.training import train_into
from probcoupling.training.recipe import Lora


def run(task: Task, *, recipe: Lora, entities: int, seed: int) -> None:
    train_into(task.out, task, recipe, entities, seed)
