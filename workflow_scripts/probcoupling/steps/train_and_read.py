"""Full fine-tuning and its readouts in one job, so that the weights need not be kept."""

import gc
import shutil
import uuid
from dataclasses import replace

import torch

from probcoupling.atomic import settle
from probcoupling.readouts.settings import Readout
from probcoupling.steps import read_trained
from probcoupling.steps.task import Task
from probcoupling.steps.training import train_into
from probcoupling.training.recipe import Full


def run(task: Task, *, recipe: Full, entities: int, seed: int, readout: Readout) -> None:
    # The weights wait among the checkpoints: a job stopped while reading does not train again.
    trained = task.checkpoints / "trained"
    if not trained.exists():
        draft = task.checkpoints / f"trained-{uuid.uuid4().hex}"
        draft.mkdir(parents=True)
        try:
            train_into(draft, task, recipe, entities, seed)
            settle(draft, trained)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        gc.collect()
        torch.cuda.empty_cache()
    log = trained / "training.json"
    read_trained.run(replace(task, inputs={**task.inputs, "training": log}), readout=readout)
    # Not `training.json`, which stands for weights that another job may have kept in this folder.
    shutil.copyfile(log, task.out / "training-log.json")
