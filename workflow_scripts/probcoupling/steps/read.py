"""The steps that read a model (section B.4)."""

import json
import shutil
from dataclasses import replace
from typing import Any

import pandas as pd

from probcoupling.analysis.settings import Rule
from probcoupling.data.passages.contexts import exposure, shown_in_context
from probcoupling.endpoint.settings import Endpoint
from probcoupling.models.lock import read_lock, weights_folder
from probcoupling.readouts.protocol import select_probes
from probcoupling.readouts.readout_file import Output
from probcoupling.readouts.settings import Readout, Sampling
from probcoupling.steps.task import Task
from probcoupling.steps.train import train
from probcoupling.training.recipe import Full


def read_untouched(task: Task, *, readout: Readout) -> None:
    """Readouts of a model that was shown nothing."""
    _read_logits(task, readout, None)


def read_icl(
    task: Task, *, readout: Readout, passages: int, seed: int, independent_draw: bool
) -> None:
    """Readouts with a draw of each entity's passages in context."""
    _read_logits(task, readout, _in_context(task, readout, passages, seed, independent_draw))


def read_trained(task: Task, *, readout: Readout, epoch: int | None = None) -> None:
    """Readouts with the adapter or full weights that training left: by default, its best."""
    trained_on = json.loads(task.inputs["training"].read_text())["entities"]
    shown = exposure(pd.read_parquet(task.inputs["training_set"])).head(trained_on)
    _read_logits(task, readout, shown, epoch)


def train_and_read(task: Task, *, recipe: Full, entities: int, seed: int, readout: Readout) -> None:
    """Full fine-tuning and its readouts in one job, so that the weights need not be kept."""
    # The weights wait among the checkpoints: a job stopped while reading does not train again.
    trained = task.checkpoints / "trained"
    train(task, trained, recipe, entities, seed)
    log = trained / "training.json"
    read_trained(replace(task, inputs={**task.inputs, "training": log}), readout=readout)
    # Not `training.json`, which stands for weights that another job may have kept in this folder.
    shutil.copyfile(log, task.out / "training-log.json")


def read_nudge(
    task: Task, *, readout: Readout, rule: Rule, passages: int | None = None, seed: int = 0
) -> None:
    """The nudge of a run's model. With `passages`, on the contexts that `read_icl` shows."""
    from probcoupling.nudge.nudger import Nudger, write_nudge

    shown = _in_context(task, readout, passages, seed, False) if passages else None
    model, tokenizer, chat, output = _load(task)
    nudger = Nudger(model, tokenizer, chat=chat, readout=readout, rule=rule)
    write_nudge(nudger, _probes(task), shown, output)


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
    from probcoupling.readouts.local_sampler import LocalSampler, write_sampled

    shown = _in_context(task, readout, passages, seed, independent_draw)
    model, tokenizer, chat, output = _load(task)
    sampler = LocalSampler(model, tokenizer, chat=chat, tokens=sampling.tokens)
    write_sampled(
        sampler, _probes(task), shown, output, readout=readout, sampling=sampling, seed=seed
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
    """Readouts of a hosted model: on its own, or with passages in context."""
    from probcoupling.readouts.hosted import HostedModel, write_hosted

    shown = _in_context(task, readout, passages, seed, independent_draw)
    model = HostedModel(endpoint, task.store)
    output = _output(task, endpoint.model, "", "hosted", "unknown")
    write_hosted(model, _probes(task), shown, output, readout=readout, sampling=sampling, seed=seed)


def _read_logits(
    task: Task, readout: Readout, shown: pd.DataFrame | None, epoch: int | None = None
) -> None:
    from probcoupling.readouts.reader import Reader, write_exact

    model, tokenizer, chat, output = _load(task, epoch)
    write_exact(Reader(model, tokenizer, chat=chat, readout=readout), _probes(task), shown, output)


def _probes(task: Task) -> pd.DataFrame:
    return pd.read_parquet(task.inputs["probes"])


def _in_context(
    task: Task, readout: Readout, passages: int, seed: int, independent_draw: bool
) -> pd.DataFrame | None:
    """Every scorer gets the same draws for the same seed, so that they can be compared."""
    if "training_set" not in task.inputs:
        return None
    asked = set(select_probes(_probes(task), readout)["item"])
    training_set = pd.read_parquet(task.inputs["training_set"], filters=[("item", "in", asked)])
    return shown_in_context(
        training_set, passages=passages, seed=seed, independent_draw=independent_draw
    )


def _load(task: Task, epoch: int | None = None) -> tuple[Any, Any, bool, Output]:
    """The model, trained if the task has a training log, its tokenizer, and whether it chats."""
    import torch

    from probcoupling.models.loading import load_model, load_tokenizer, load_trained
    from probcoupling.models.widening import precision_of

    torch.set_num_threads(task.threads)
    lock, hardware = read_lock(task.inputs["lock"]), task.hardware
    if log := task.inputs.get("training"):
        model = load_trained(lock, task.store, log.parent / weights_folder(epoch), hardware)
    else:
        model = task.once(load_model, lock, task.store, hardware)
    precision = str(precision_of(model)).removeprefix("torch.")
    output = _output(task, lock.model_id, lock.revision, hardware.device, precision)
    return model, task.once(load_tokenizer, lock, task.store), lock.chat, output


def _output(task: Task, model_id: str, revision: str, device: str, precision: str) -> Output:
    return Output(
        path=task.out / "readouts.parquet",
        checkpoints=task.checkpoints,
        spec=task.spec,
        spec_hash=task.spec_hash,
        model_id=model_id,
        revision=revision,
        device=device,
        precision=precision,
    )
