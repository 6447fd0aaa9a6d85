"""Readouts of a model that was shown nothing."""

from probcoupling.models.loading import load_model, load_tokenizer, placement, read_lock
from probcoupling.readouts.settings import Readout
from probcoupling.steps.reading import read_and_write
from probcoupling.steps.task import Task


def run(task: Task, *, readout: Readout) -> None:
    lock = read_lock(task.inputs["lock"])
    model = load_model(lock, task.store, device_map=placement())
    read_and_write(task, model, load_tokenizer(lock, task.store), lock, readout)
