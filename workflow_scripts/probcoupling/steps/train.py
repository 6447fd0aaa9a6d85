"""The steps that fetch and fine-tune a model (section B.5)."""

from probcoupling.atomic import write_json
from probcoupling.steps.task import Task
from probcoupling.steps.training import train_into
from probcoupling.training.recipe import Full, Lora


def fetch(
    task: Task, *, model_id: str, revision: str, chat: bool, tokenizer: str | None = None
) -> None:
    """Download a model once, and write the lock file that its jobs take as an input."""
    from probcoupling.models.fetching import fetch_model

    lock = fetch_model(model_id, revision, chat=chat, store=task.store, tokenizer=tokenizer)
    write_json(task.out / "lock.json", lock.to_json())


def train_lora(task: Task, *, recipe: Lora, entities: int, seed: int) -> None:
    """Install a source by training LoRA adapters."""
    train_into(task.out, task, recipe, entities, seed)


def train_full(task: Task, *, recipe: Full, entities: int, seed: int) -> None:
    """Install a source by full fine-tuning, and keep the weights."""
    train_into(task.out, task, recipe, entities, seed)
