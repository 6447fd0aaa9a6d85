"""Install a source by training LoRA adapters."""

from probcoupling.lm.recipe import Lora
from probcoupling.steps.task import Task
from probcoupling.steps.training import train_into


def run(task: Task, *, recipe: Lora, entities: int, seed: int) -> None:
    train_into(task.out, task, recipe, entities, seed)
