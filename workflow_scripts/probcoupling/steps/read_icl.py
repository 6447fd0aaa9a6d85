"""Readouts with a draw of each entity's passages in context."""

import pandas as pd

from probcoupling.data.contexts import draw_contexts
from probcoupling.lm.models import load_model, load_tokenizer, read_lock
from probcoupling.lm.prompts import select_probes
from probcoupling.lm.settings import Readout
from probcoupling.steps.reading import placement, read_and_write
from probcoupling.steps.task import Task


def run(task: Task, *, readout: Readout, passages: int, seed: int, independent_draw: bool) -> None:
    asked = select_probes(pd.read_parquet(task.inputs["probes"]), readout)["item"]
    training_set = pd.read_parquet(
        task.inputs["training_set"], filters=[("item", "in", set(asked))]
    )
    shown = draw_contexts(training_set, passages=passages, seed=seed)
    if independent_draw:
        again = draw_contexts(training_set, passages=passages, seed=seed, draw=1)
        shown["redrawn"] = shown["item"].map(again.set_index("item")["context"])
    lock = read_lock(task.inputs["lock"])
    model = load_model(lock, task.store, device_map=placement())
    read_and_write(task, model, load_tokenizer(lock, task.store), lock, readout, shown)
