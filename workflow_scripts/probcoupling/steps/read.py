"""The steps that read a model (section B.4)."""

import gc
import json
import shutil
import sys
import uuid
from dataclasses import replace

import pandas as pd

from probcoupling.atomic import replacing, settle
from probcoupling.data.passages.contexts import exposure, shown_in_context
from probcoupling.endpoint.settings import Endpoint
from probcoupling.readouts.prompts import select_probes
from probcoupling.readouts.readout_file import write_readouts
from probcoupling.readouts.sampled.asking import probes_in_parts
from probcoupling.readouts.sampled.readouts import describe_unparsed, sample_readouts
from probcoupling.readouts.settings import Readout, Sampling
from probcoupling.steps.task import Task
from probcoupling.training.recipe import Full


def read_untouched(task: Task, *, readout: Readout) -> None:
    """Readouts of a model that was shown nothing."""
    from probcoupling.models.loading import load_model, load_tokenizer, read_lock
    from probcoupling.steps.reading import read_and_write

    lock = read_lock(task.inputs["lock"])
    model = load_model(lock, task.store, task.hardware)
    read_and_write(task, model, load_tokenizer(lock, task.store), lock, readout)


def read_icl(
    task: Task, *, readout: Readout, passages: int, seed: int, independent_draw: bool
) -> None:
    """Readouts with a draw of each entity's passages in context."""
    from probcoupling.models.loading import load_model, load_tokenizer, read_lock
    from probcoupling.steps.reading import read_and_write

    asked = select_probes(pd.read_parquet(task.inputs["probes"]), readout)["item"]
    training_set = pd.read_parquet(
        task.inputs["training_set"], filters=[("item", "in", set(asked))]
    )
    shown = shown_in_context(
        training_set, passages=passages, seed=seed, independent_draw=independent_draw
    )
    lock = read_lock(task.inputs["lock"])
    model = load_model(lock, task.store, task.hardware)
    read_and_write(task, model, load_tokenizer(lock, task.store), lock, readout, shown)


def read_trained(task: Task, *, readout: Readout) -> None:
    """Readouts of a model with the adapter or the full weights that training left."""
    from probcoupling.models.loading import load_tokenizer, load_trained, read_lock
    from probcoupling.steps.reading import read_and_write

    lock, log = read_lock(task.inputs["lock"]), task.inputs["training"]
    trained_on = json.loads(log.read_text())["entities"]
    shown = exposure(pd.read_parquet(task.inputs["training_set"])).head(trained_on)
    model = load_trained(lock, task.store, log.parent / "weights", task.hardware)
    read_and_write(task, model, load_tokenizer(lock, task.store), lock, readout, shown)


def train_and_read(task: Task, *, recipe: Full, entities: int, seed: int, readout: Readout) -> None:
    """Full fine-tuning and its readouts in one job, so that the weights need not be kept."""
    import torch

    from probcoupling.steps.training import train_into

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
    read_trained(replace(task, inputs={**task.inputs, "training": log}), readout=readout)
    # Not `training.json`, which stands for weights that another job may have kept in this folder.
    shutil.copyfile(log, task.out / "training-log.json")


def sample_local(
    task: Task,
    *,
    readout: Readout,
    sampling: Sampling,
    passages: int,
    seed: int,
    independent_draw: bool,
) -> None:
    """Sampled readouts of a local model: on its own, or with passages in context."""
    from probcoupling.models.loading import load_model, load_tokenizer, read_lock
    from probcoupling.readouts.sampled.local import LocalSampler

    parts = probes_in_parts(
        task.inputs, readout, passages=passages, seed=seed, independent_draw=independent_draw
    )
    lock = read_lock(task.inputs["lock"])
    model = load_model(lock, task.store, task.hardware)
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
        dtype=task.hardware.precision,
    )


def sample_hosted(
    task: Task,
    *,
    endpoint: Endpoint,
    readout: Readout,
    sampling: Sampling,
    passages: int,
    seed: int,
    independent_draw: bool,
) -> None:
    """Sampled readouts of a hosted model: on its own, or with passages in context."""
    from probcoupling.readouts.sampled.hosted import HostedSampler

    parts = probes_in_parts(
        task.inputs, readout, passages=passages, seed=seed, independent_draw=independent_draw
    )
    sampler = HostedSampler(endpoint, task.store, sampling.tokens)
    frames = [
        sample_readouts(part, sampler, sampling, wordings=readout.wordings, seed=seed)
        for part in parts
    ]
    print(describe_unparsed(frames), file=sys.stderr)
    write_readouts(
        task.out / "readouts.parquet",
        frames,
        model_id=endpoint.model,
        revision=", ".join(sorted(sampler.answered_by)),
        spec=task.spec,
        spec_hash=task.spec_hash,
        libraries=["openai"],
        device="hosted",
        dtype="unknown",
    )
