"""Readouts with a draw of each entity's passages in context."""

import pandas as pd

from probcoupling.data.passages.contexts import shown_in_context
from probcoupling.models.loading import load_model, load_tokenizer, placement, read_lock
from probcoupling.readouts.prompts import select_probes
from probcoupling.readouts.settings import Readout
from probcoupling.steps.reading import read_and_write
from probcoupling.steps.task import Task


def run(task: Task, *, readout: Readout, passages: int, seed: int, independent_draw: bool) -> None:
    asked = select_probes(pd.read_parquet(task.inputs["probes"]), readout)["item"]
    training_set = pd.read_parquet(
        task.inputs["training_set"], filters=[("item", "in", set(asked))]
    )
    shown = shown_in_context(
        training_set, passages=passages, seed=seed, independent_draw=independent_draw
    )
    lock = read_lock(task.inputs["lock"])
    model = load_model(lock, task.store, device_map=placement())
    read_and_write(task, model, load_tokenizer(lock, task.store), lock, readout, shown)
