"""From a model and a training set to trained weights and their log, on one GPU or several."""

import gc
import hashlib
import json
import shutil
import uuid
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import PreTrainedModel

from probcoupling.atomic import settle
from probcoupling.errors import require
from probcoupling.models.hardware import CPU, Hardware
from probcoupling.models.loading import empty_model, load_model, load_tokenizer, training_hardware
from probcoupling.models.lock import Lock, weights_folder
from probcoupling.training.learner import Learner
from probcoupling.training.loop import train
from probcoupling.training.lora import add_adapters, save_adapters
from probcoupling.training.packing import count_targets
from probcoupling.training.passages import Passages, read_passages
from probcoupling.training.plain_model import choose_engine
from probcoupling.training.recipe import Lora, Recipe
from probcoupling.training.sharding import Workers, run_sharded, whole


@dataclass(frozen=True, kw_only=True)
class FineTune:
    lock: Lock
    training_set: Path
    recipe: Recipe
    """`Lora` trains adapters; any other recipe trains all weights."""
    entities: int
    seed: int
    store: Path
    checkpoints: Path
    hardware: Hardware
    every_epoch: bool = False
    """Also keep the weights after each epoch, in `epoch-1/` and so on."""


def fine_tune(job: FineTune, out: Path, threads: int, processes: int | None = None) -> None:
    """Write `weights/` and `training.json` to `out`. By default, a process per visible GPU."""
    job = replace(job, hardware=training_hardware(job.lock, job.hardware))
    passages = read_passages(job.training_set, job.entities, load_tokenizer(job.lock, job.store))
    processes = processes or job.hardware.gpus
    if processes > 1:
        run_sharded(partial(_work, job, passages, out), job.hardware, processes, threads)
    else:
        torch.set_num_threads(threads)
        _work(job, passages, out, Workers(hardware=job.hardware))


def fine_tune_once(job: FineTune, folder: Path, threads: int) -> None:
    """Like `fine_tune`, unless `folder` holds the whole result already."""
    if _is_whole(folder):
        return
    draft = folder.with_name(f"{folder.name}-{uuid.uuid4().hex}")
    draft.mkdir(parents=True)
    try:
        fine_tune(job, draft, threads)
        if not _is_whole(folder):  # a twin job may have finished meanwhile
            shutil.rmtree(folder, ignore_errors=True)
            settle(draft, folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    gc.collect()
    torch.cuda.empty_cache()


def _is_whole(folder: Path) -> bool:
    try:
        log = json.loads((folder / "training.json").read_bytes())
        return log["weights_sha256"] == _hash(folder / weights_folder()) and any(
            folder.glob("*/*.json")
        )
    except (OSError, ValueError):
        return False


def _trainable_model(job: FineTune, workers: Workers, hardware: Hardware) -> PreTrainedModel:
    if workers.rank:
        model = empty_model(job.lock, job.store)
    else:
        full = not isinstance(job.recipe, Lora)
        model = load_model(
            job.lock, job.store, hardware, float32_weights=full or bool(job.lock.base)
        )
    require(
        not getattr(model, "is_quantized", False),
        f"{job.lock.model_id} is quantised, so it cannot be fine-tuned. Name the original model, "
        "or install the passages in context.",
    )
    model.requires_grad_(True)
    if isinstance(job.recipe, Lora):
        add_adapters(model, job.recipe, job.seed)
    return model


def _work(job: FineTune, passages: Passages, out: Path, workers: Workers) -> None:
    # Of several workers only the first reads the weights, and into the host's memory.
    loaded_on = replace(job.hardware, device="cpu") if workers.sharded else job.hardware
    model = _trainable_model(job, workers, loaded_on)
    longest = max(map(len, [*passages.train, *passages.validation]))
    context = getattr(model.config.get_text_config(), "max_position_embeddings", None) or 0
    require(
        not 0 < context < longest,
        f"{job.training_set} holds a passage of {longest} tokens, but {job.lock.model_id} reads "
        f"at most {context}; shorten it",
    )
    # The host's CPU may lack bfloat16, so it checks float32 weights in float32.
    checked_on = CPU if workers.sharded and not isinstance(job.recipe, Lora) else loaded_on
    engine = "plain" if workers.rank else choose_engine(model, checked_on, passages.train)
    engine = workers.gather(engine)[0]
    learner = Learner(model, job.recipe, workers, engine)

    def keep_epoch(epoch: int) -> None:
        """Among the checkpoints, where a job that resumes after this epoch finds it."""
        if job.every_epoch:
            _save(model, learner, job.checkpoints / weights_folder(epoch))

    progress = train(learner, passages, job.seed, job.checkpoints, keep_epoch)
    _save(model, learner, out / weights_folder())
    if workers.rank == 0:
        epochs = [weights_folder(n + 1) for n in range(job.recipe.epochs) if job.every_epoch]
        for name in epochs:
            shutil.copytree(job.checkpoints / name, out / name)
        log = {
            "method": "lora" if isinstance(job.recipe, Lora) else "fft",
            "recipe": asdict(job.recipe),
            "entities": job.entities,
            "seed": job.seed,
            **asdict(job.hardware),
            "engine": engine,
            "passages": len(passages.train),
            "tokens": count_targets(passages.train),
            "validation_passages": len(passages.validation),
            **{key: value for key, value in asdict(progress).items() if key != "loss_sum"},
            "best_epoch": progress.best_epoch,
            "weights_sha256": _hash(out / weights_folder()),
            **({"epochs_sha256": [_hash(out / name) for name in epochs]} if epochs else {}),
        }
        (out / "training.json").write_text(json.dumps(log, indent=2) + "\n")


def _save(model: PreTrainedModel, learner: Learner, folder: Path) -> None:
    """Every worker calls it, and the first writes."""
    weights = {}
    for name, part in learner.weights.items():
        weight = whole(part)
        if learner.workers.rank == 0:
            weights[name] = weight.cpu()
    if learner.workers.rank:
        return
    draft = folder.with_name(f"{folder.name}-{uuid.uuid4().hex}")
    draft.mkdir()
    if isinstance(learner.recipe, Lora):
        save_adapters(model, weights, learner.recipe, draft)
    else:
        model.config.save_pretrained(draft)
        # A buffer that the checkpoint holds, such as a router's bias, is part of the model.
        saved = model.state_dict().keys()
        weights |= {name: part.cpu() for name, part in model.named_buffers() if name in saved}
        save_file(weights, draft / "model.safetensors", metadata={"format": "pt"})
    shutil.rmtree(folder, ignore_errors=True)
    settle(draft, folder)


def _hash(folder: Path) -> str:
    """Through this hash in the log, later steps learn that the weights changed."""
    (path,) = folder.glob("*.safetensors")
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
