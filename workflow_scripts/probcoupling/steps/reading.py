"""What the steps that write exact readouts share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from tqdm import tqdm
from transformers import PreTrainedModel

from probcoupling.atomic import replacing
from probcoupling.models.loading import Lock
from probcoupling.readouts.questioning import Probe
from probcoupling.readouts.reader import Reader
from probcoupling.readouts.readout_file import write_readouts
from probcoupling.readouts.settings import Readout
from probcoupling.steps.task import Task


def read_and_write(
    task: Task,
    model: PreTrainedModel,
    tokenizer: Any,
    lock: Lock,
    readout: Readout,
    shown: pd.DataFrame | None = None,
) -> None:
    """Read the task's probes into `readouts.parquet`. Chunks outlive a kill, in the checkpoints."""
    torch.set_num_threads(task.threads)
    dtype = task.hardware.precision
    reader = Reader(model, tokenizer, chat=lock.chat, readout=readout)
    chunks = reader.chunks(pd.read_parquet(task.inputs["probes"]), shown)
    # A job may resume on another kind of machine, where chunks and rounding differ.
    folder = task.checkpoints / "readouts" / f"{model.device.type}-{dtype}"
    files = [folder / f"{chunk[0].Index}-{chunk[-1].Index}.parquet" for chunk in chunks]
    _read_missing(reader, chunks, files)
    write_readouts(
        task.out / "readouts.parquet",
        map(pd.read_parquet, files),
        model_id=lock.model_id,
        revision=lock.revision,
        spec=task.spec,
        spec_hash=task.spec_hash,
        libraries=["torch", "transformers", "tokenizers", "peft"],
        device=model.device.type,
        dtype=dtype,
    )


def _read_missing(reader: Reader, chunks: Sequence[list[Probe]], files: Sequence[Path]) -> None:
    sizes = [len({probe.item for probe in chunk}) for chunk in chunks]
    missing = [index for index, file in enumerate(files) if not file.exists()]
    done = sum(sizes) - sum(sizes[index] for index in missing)
    with tqdm(desc="readouts", unit="item", total=sum(sizes), initial=done, mininterval=2) as bar:
        for index, rows in zip(missing, reader.read([chunks[i] for i in missing]), strict=True):
            with replacing(files[index]) as draft:
                rows.to_parquet(draft, compression="zstd")
            bar.update(sizes[index])
