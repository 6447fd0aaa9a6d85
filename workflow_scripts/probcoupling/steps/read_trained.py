"""Readouts of a model with the adapter or the full weights that training left."""

import json
from pathlib import Path

import pandas as pd
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM, PreTrainedModel

from probcoupling.data.passages.exposure import exposure
from probcoupling.errors import require
from probcoupling.models.loading import (
    Lock,
    load_model,
    load_tokenizer,
    pick_dtype,
    placement,
    read_lock,
)
from probcoupling.readouts.settings import Readout
from probcoupling.steps.reading import read_and_write
from probcoupling.steps.task import Task


def run(task: Task, *, readout: Readout) -> None:
    lock, log = read_lock(task.inputs["lock"]), task.inputs["training"]
    trained_on = json.loads(log.read_text())["entities"]
    shown = exposure(pd.read_parquet(task.inputs["training_set"])).head(trained_on)
    model = load_trained(lock, task.store, log.parent / "weights", pick_dtype())
    read_and_write(task, model, load_tokenizer(lock, task.store), lock, readout, shown)


def load_trained(lock: Lock, store: Path, weights: Path, dtype: torch.dtype) -> PreTrainedModel:
    """An adapter is merged in float32 only. bfloat16 weights keep 8 bits, so adding a small
    update to them would round most of it away."""
    require(weights.is_dir(), f"{weights} is missing. Delete the run's folder to train it again.")
    if not (weights / "adapter_config.json").exists():
        return AutoModelForCausalLM.from_pretrained(weights, dtype=dtype, device_map=placement())
    base = load_model(lock, store, dtype=dtype, device_map=placement())
    adapted = PeftModel.from_pretrained(base, str(weights), autocast_adapter_dtype=False)
    return adapted.merge_and_unload() if dtype == torch.float32 else adapted
