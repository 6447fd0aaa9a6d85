"""Sampled readouts of a local model: on its own, or with passages in context."""

import sys

import pandas as pd

from probcoupling.atomic import replacing
from probcoupling.models.loading import load_model, load_tokenizer, placement, read_lock
from probcoupling.readouts.readout_file import write_readouts
from probcoupling.readouts.sampled.asking import probes_in_parts
from probcoupling.readouts.sampled.local import LocalSampler
from probcoupling.readouts.sampled.readouts import describe_unparsed, sample_readouts
from probcoupling.readouts.sampled.settings import Sampling
from probcoupling.readouts.settings import Readout
from probcoupling.steps.task import Task


def run(
    task: Task,
    *,
    readout: Readout,
    sampling: Sampling,
    passages: int,
    seed: int,
    independent_draw: bool,
) -> None:
    parts = probes_in_parts(
        task.inputs, readout, passages=passages, seed=seed, independent_draw=independent_draw
    )
    lock = read_lock(task.inputs["lock"])
    model = load_model(lock, task.store, device_map=placement())
    tokenizer = load_tokenizer(lock, task.store)
    sampler = LocalSampler(model, tokenizer, chat=lock.chat, tokens=sampling.tokens)

    frames = []
    for number, part in enumerate(parts):
        finished = task.checkpoints / f"{number}.parquet"
        if not finished.exists():
            rows = sample_readouts(part, sampler, sampling, wordings=readout.wordings, seed=seed)
            with replacing(finished) as draft:
                rows.to_parquet(draft)
        frames.append(pd.read_parquet(finished))

    print(describe_unparsed(frames), file=sys.stderr)
    write_readouts(
        task.out / "readouts.parquet",
        frames,
        model_id=lock.model_id,
        revision=lock.revision,
        spec=task.spec,
        spec_hash=task.spec_hash,
        libraries=["torch", "transformers"],
        device=model.device.type,
        dtype=str(model.dtype).removeprefix("torch."),
    )
