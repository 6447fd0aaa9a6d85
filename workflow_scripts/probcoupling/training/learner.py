"""One update of B.5's recipe, as the Hugging Face Trainer makes it, and the validation loss."""

import gc
import math
from collections.abc import Sequence

import torch
from transformers import PreTrainedModel

from probcoupling.errors import require
from probcoupling.training.cuda_graphs import GraphedStep
from probcoupling.training.packed_model import PackedModel
from probcoupling.training.packing import Pack, count_targets, deal, pack
from probcoupling.training.pass_size import SMALLEST_PASS, tokens_per_pass
from probcoupling.training.passages import Passage
from probcoupling.training.plain_model import Engine, PlainModel
from probcoupling.training.recipe import Recipe
from probcoupling.training.sharding import Workers, local_part

VALIDATION_BATCH = 64


def learning_rate(recipe: Recipe, step: int, steps: int) -> float:
    """Linear warm-up from zero, then half a cosine, for update `step` counted from 0."""
    warmup = math.ceil(recipe.warmup * steps)
    if step < warmup:
        return recipe.learning_rate * step / warmup
    return recipe.learning_rate * (1 + math.cos(math.pi * (step - warmup) / (steps - warmup))) / 2


class Learner:
    """Trains those weights of `model` that require gradients, in place."""

    def __init__(
        self, model: PreTrainedModel, recipe: Recipe, workers: Workers, engine: Engine = "packed"
    ) -> None:
        self.recipe, self.workers, self.device = recipe, workers, workers.device
        wrapper = PlainModel if engine == "plain" else PackedModel
        self.model = workers.shard(wrapper(model, workers.hardware))
        self.weights = {name: p for name, p in model.named_parameters() if p.requires_grad}
        graphs = engine == "packed" and self.device.type == "cuda" and not workers.sharded
        self.optimizer = _adamw(list(self.weights.values()), recipe, self.device, graphs)
        trained = sum(local_part(weight).numel() for weight in self.weights.values())
        self.limit = min(workers.gather(tokens_per_pass(model.config, workers, trained, engine)))
        self.graphed = GraphedStep(self._update, self.device) if graphs else None

    def update(self, batch: Sequence[Passage], rate: float) -> torch.Tensor:
        """Take one step. Returns this worker's share of the loss, without waiting for it."""
        for group in self.optimizer.param_groups:
            if isinstance(group["lr"], torch.Tensor):
                group["lr"].fill_(rate)
            else:
                group["lr"] = rate
        step, total = self.graphed or self._update, count_targets(batch)
        while True:
            try:
                return step(self.packs(batch, total))
            except torch.OutOfMemoryError:
                if self.workers.sharded:  # the others are waiting in the middle of this step
                    raise
            self._make_room(total)

    def _make_room(self, tokens: int) -> None:
        """Recover from a step that ran out of memory, which is always before it moves a weight.

        Graphs of many sizes leave their memory in pieces, so they go first. If there were none,
        the estimate of what fits was too high.
        """
        self.optimizer.zero_grad()
        if not (self.graphed and self.graphed.forget()):
            require(
                self.limit > SMALLEST_PASS,
                "the GPU has too little memory to train this model; give the job more or larger "
                "GPUs, or choose LoRA or a smaller model",
            )
            self.limit = max(SMALLEST_PASS, min(self.limit, tokens) * 3 // 4)
        gc.collect()
        torch.cuda.empty_cache()

    def packs(self, batch: Sequence[Passage], total: int) -> list[Pack]:
        """This worker's passes over `batch`: one, unless memory requires more."""
        hands = deal(batch, self.limit, self.workers.count)
        return [pack(hand, total) for hand in hands[self.workers.rank :: self.workers.count]]

    def backward(self, packs: Sequence[Pack]) -> torch.Tensor:
        """Add the gradients of the batch's mean loss to the weights' `grad`."""
        losses = []
        for one in packs:
            loss = self.model(one.to(self.device))
            (loss * self.workers.count).backward()  # FSDP averages gradients; we need their sum
            losses.append(loss.detach())
        return torch.stack(losses).sum()

    def _update(self, packs: Sequence[Pack]) -> torch.Tensor:
        loss = self.backward(packs)
        norm = torch.nn.utils.clip_grad_norm_(self.weights.values(), self.recipe.clip, foreach=True)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss + 0 * local_part(norm)  # not finite if a gradient was not

    @torch.no_grad()
    def validation_loss(self, passages: Sequence[Passage]) -> float:
        """The mean loss per token. Sorting brings together passages that share their start."""
        if self.graphed:
            self.graphed.forget()
        ordered, total = sorted(map(tuple, passages)), count_targets(passages)
        losses = [
            self.model(one.to(self.device))
            for at in range(0, len(ordered), VALIDATION_BATCH)
            for one in self.packs(ordered[at : at + VALIDATION_BATCH], total)
        ]
        self.workers.reshard(self.model)
        return sum(self.workers.gather(torch.stack(losses).sum().item()))

    def local_weights(self) -> list[torch.Tensor]:
        """This worker's part of each trained weight; writing to one changes the model."""
        return [local_part(weight) for weight in self.weights.values()]

    def local_state(self) -> list[torch.Tensor]:
        """All that an update changes: `local_weights` and the optimiser's averages and counts."""
        states = self.optimizer.state.values()
        return self.local_weights() + [local_part(t) for state in states for t in state.values()]


def _adamw(
    weights: Sequence[torch.Tensor], recipe: Recipe, device: torch.device, graphs: bool
) -> torch.optim.AdamW:
    """Fused AdamW with its state in place from the start, to be counted and restored."""
    optimizer = torch.optim.AdamW(
        [
            {"params": [w for w in weights if w.ndim > 1], "weight_decay": recipe.weight_decay},
            {"params": [w for w in weights if w.ndim == 1], "weight_decay": 0.0},  # biases, norms
        ],
        lr=torch.zeros((), device=device) if graphs else 0.0,
        fused=True,
        capturable=graphs,
    )
    for weight in weights:
        optimizer.state[weight] = {
            "step": torch.zeros((), device=device),
            "exp_avg": torch.zeros_like(weight),
            "exp_avg_sq": torch.zeros_like(weight),
        }
    return optimizer
