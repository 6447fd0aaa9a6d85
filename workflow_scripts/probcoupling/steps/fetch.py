"""Download a model once, and write the lock file that its jobs take as an input."""

from dataclasses import asdict

from probcoupling.atomic import write_json
from probcoupling.models.fetching import fetch_model
from probcoupling.steps.task import Task


def run(task: Task, *, model_id: str, revision: str, chat: bool) -> None:
    lock = fetch_model(model_id, revision, chat=chat, store=task.store)
    write_json(task.out / "lock.json", asdict(lock))
