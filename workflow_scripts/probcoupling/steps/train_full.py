"""Install a source by full fine-tuning, and keep the weights."""

from probcoupling.steps.task import Task
from probcoupling.steps.training import train_into
from probcoupling.training.recipe import Full


def run(task: Task, *, recipe: Full, entities: int, seed: int) -> None:
    train_into(task.out, task, recipe, entities, seed)
