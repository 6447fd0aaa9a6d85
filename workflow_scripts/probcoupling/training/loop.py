"""The training loop that LoRA and full fine-tuning share (section B.5)."""

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from tqdm import tqdm

from probcoupling.errors import require
from probcoupling.training.checkpoints import Checkpoints
from probcoupling.training.learner import Learner, learning_rate
from probcoupling.training.packing import count_targets
from probcoupling.training.passages import Passages, batches

GPU_STEPS_UNWATCHED = 32
"""Reading a loss makes Python wait for the GPU, so it is read only this often."""


@dataclass(kw_only=True)
class Progress:
    steps: int = 0
    loss_sum: float = 0.0
    """Over the tokens of the current epoch."""
    train_loss: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)

    @property
    def best_epoch(self) -> int:
        """Counted from 1. A tie goes to the earlier epoch."""
        return self.validation_loss.index(min(self.validation_loss)) + 1


def train(
    learner: Learner,
    passages: Passages,
    seed: int,
    folder: Path,
    after_epoch: Callable[[int], None] = lambda _: None,
) -> Progress:
    """Train, from a checkpoint if `folder` has one, and leave the model at its best epoch."""
    recipe, workers = learner.recipe, learner.workers
    per_epoch = math.ceil(len(passages.train) / recipe.batch)
    steps = per_epoch * recipe.epochs
    unwatched = GPU_STEPS_UNWATCHED if learner.device.type == "cuda" else 1
    checkpoints = Checkpoints(folder, workers, sum(t.nbytes for t in learner.local_state()))
    progress, best = _resume(learner, checkpoints)

    with tqdm(
        desc="training",
        total=steps,
        initial=progress.steps,
        disable=workers.rank > 0,
        mininterval=2,
    ) as bar:
        for epoch in range(len(progress.validation_loss), recipe.epochs):
            todo = batches(passages.train, recipe.batch, seed, epoch)
            for at in range(progress.steps - epoch * per_epoch, per_epoch, unwatched):
                losses = []
                for batch in todo[at : at + unwatched]:
                    loss = learner.update(batch, learning_rate(recipe, progress.steps, steps))
                    losses.append(loss * count_targets(batch))
                    progress.steps += 1
                progress.loss_sum += sum(workers.gather(torch.stack(losses).sum().item()))
                _require_finite(progress.loss_sum, "training", progress.steps)
                bar.update(len(losses))
                if checkpoints.due():
                    state = {"progress": asdict(progress), "now": learner.local_state()}
                    checkpoints.save(progress.steps, state | {"best": best})

            validation = learner.validation_loss(passages.validation)
            _require_finite(validation, "validation", progress.steps)
            progress.train_loss.append(progress.loss_sum / count_targets(passages.train))
            progress.validation_loss.append(validation)
            progress.loss_sum = 0.0
            bar.set_postfix(epoch=epoch + 1, validation_loss=validation)
            after_epoch(epoch + 1)
            if progress.best_epoch == epoch + 1 < recipe.epochs:
                best.clear()  # first, so that two copies are never held
                best.extend(weight.to("cpu", copy=True) for weight in learner.local_weights())

    if progress.best_epoch < recipe.epochs:
        _overwrite(learner.local_weights(), best)
    return progress


def _resume(learner: Learner, checkpoints: Checkpoints) -> tuple[Progress, list[torch.Tensor]]:
    """How far training has come, and the weights of its best epoch so far."""
    saved = checkpoints.load()
    if saved is None:
        return Progress(), []
    _overwrite(learner.local_state(), saved["now"])
    progress = Progress(**saved["progress"])
    if learner.workers.rank == 0:
        tqdm.write(f"Resuming training after step {progress.steps}.", file=sys.stderr)
    return progress, [weight.clone() for weight in saved["best"]]  # lets go of the mapped file


def _overwrite(tensors: Sequence[torch.Tensor], values: Sequence[torch.Tensor]) -> None:
    for tensor, value in zip(tensors, values, strict=True):
        tensor.copy_(value)


def _require_finite(loss: float, kind: str, step: int) -> None:
    require(
        math.isfinite(loss),
        f"the {kind} loss is {loss} by step {step}; "
        "lower learning_rate, or check that the model's weights are finite",
    )
