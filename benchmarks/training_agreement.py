"""Training on a GPU against float32 on the CPU: `python -m benchmarks.training_agreement`.

Prints the error that bfloat16 brings, beside the Trainer's own, and fails if a path that only a
GPU takes (CUDA graphs, split passes, running out of memory, NCCL) departs from the plain one.
Without a GPU it runs all the same, and every error is float32's.
"""

import copy
import gc
import sys
import tempfile
from functools import partial
from pathlib import Path

import torch

from benchmarks.models import build_model, model_names
from benchmarks.training_data import template_batches
from probcoupling.models.loading import pick_device, pick_dtype
from probcoupling.models.tiny import FAMILIES
from probcoupling.training.cuda_graphs import TORCH_SHARE
from probcoupling.training.learner import Learner
from probcoupling.training.loop import train
from probcoupling.training.lora import in_peft_format
from probcoupling.training.packing import count_targets, padded
from probcoupling.training.passages import Passages
from probcoupling.training.recipe import Full, Lora
from probcoupling.training.sharding import Workers, run_sharded, whole
from testbed.small_models import random_passages, small_model, trainable
from testbed.trainer import trainer_step, with_peft

RUN = {"learning_rate": 1e-3, "epochs": 3}
PASSAGES = Passages(train=random_passages(200), validation=random_passages(40, seed=1))


def distance(found, expected):
    """Relative error over all tensors together."""
    squares = sum((found[name].cpu() - part).square().sum() for name, part in expected.items())
    return (squares / sum(part.square().sum() for part in expected.values())).sqrt().item()


def on_device(model, recipe):
    """A copy as a job would hold it: only what is trained stays in float32."""
    model = copy.deepcopy(model).to(pick_device())
    if isinstance(recipe, Lora):
        for weight in model.parameters():
            weight.data = weight.data.to(pick_dtype())
    return model


def check_step(name, model, recipe, batch):
    """One step's loss and gradients. Passes if we err at most twice as much as the Trainer."""
    ours, theirs = on_device(model, recipe), on_device(model, recipe)
    start = trainable(ours, recipe)
    if isinstance(recipe, Lora):
        model, theirs = with_peft(model, recipe, start), with_peft(theirs, recipe, start)
    loss, gradients = trainer_step(model, recipe, batch)
    their_loss, their_gradients = trainer_step(theirs, recipe, batch)

    learner = Learner(ours, recipe, Workers())
    our_loss = learner.backward(padded(learner.packs(batch, count_targets(batch)))).item()
    found = {name: weight.grad for name, weight in learner.weights.items()}
    found = in_peft_format(found, recipe.rank) if isinstance(recipe, Lora) else found
    error, their_error = distance(found, gradients), distance(their_gradients, gradients)
    print(
        f"step, {name}, {type(recipe).__name__}: loss {loss:.3f} off by {abs(our_loss - loss):.1e} "
        f"(Trainer {abs(their_loss - loss):.1e}), gradients by {error:.1e} ({their_error:.1e})"
    )
    return abs(our_loss - loss) < 5e-3 * loss and error < 2 * their_error + 1e-4


def run(model, recipe, workers, *, graphs=False, limit=None):
    """The validation losses of a whole run, and how far each weight moved."""
    start = copy.deepcopy(trainable(model, recipe))
    learner = Learner(model, recipe, workers, graphs=graphs)
    learner.limit = limit or learner.limit
    with tempfile.TemporaryDirectory() as folder:
        progress = train(learner, PASSAGES, 0, Path(workers.gather(folder)[0]))
    moves = {name: (whole(p) - start[name]).cpu() for name, p in learner.weights.items()}
    return torch.tensor(progress.validation_loss), moves


def sharded_runs(jobs, path, workers):
    found = [
        run(on_device(small_model(family), recipe), recipe, workers) for family, recipe in jobs
    ]
    if workers.rank == 0:
        torch.save(found, path)


def check_run(family, recipe, sharded):
    """39 updates. Each way of running must err at most twice as much as the plain one."""
    model = small_model(family)
    found = {
        "plain": run(on_device(model, recipe), recipe, Workers()),
        "graphs": run(on_device(model, recipe), recipe, Workers(), graphs=True),
        "graphs, split": run(on_device(model, recipe), recipe, Workers(), graphs=True, limit=50),
        "sharded": sharded,
    }
    losses, moves = run(model, recipe, Workers())
    errors = {way: distance(result[1], moves) for way, result in found.items()}
    worst = max((result[0] - losses).abs().max().item() for result in found.values())
    print(
        f"run, {family}, {type(recipe).__name__}: validation loss off by {worst:.1e}, updates by "
        + ", ".join(f"{error:.1e} ({way})" for way, error in errors.items())
        + f"; graphs against plain {distance(found['graphs'][1], found['plain'][1]):.1e}"
    )
    bound = min(2 * errors["plain"] + 1e-2, 0.3)
    return worst < 0.03 and all(error < bound for error in errors.values())


def check_short_memory(name):
    """Another program takes most of the GPU once the size of a pass has been estimated."""
    batches, losses, limits = template_batches("frequency-detailed", 12), [], []
    for crowded in (False, True):
        model = build_model(name)
        trainable(model, Lora())
        learner = Learner(model, Lora(), Workers())
        room = TORCH_SHARE * torch.cuda.mem_get_info()[1] - torch.cuda.memory_reserved() - 2e9
        ballast = torch.empty(int(room) * crowded, dtype=torch.uint8, device="cuda")
        losses.append(torch.stack([learner.update(batch, 1e-3) for batch in batches]))
        limits.append(learner.limit)
        del model, learner, ballast
        gc.collect()
    error = (losses[0] - losses[1]).abs().max().item()
    print(
        f"short of memory, {name}: passes of {limits[1]} tokens; the loss fell from "
        f"{losses[0][0]:.2f} to {losses[0][-1]:.2f}, off by at most {error:.1e}"
    )
    return limits[1] < limits[0] and error < 0.03


def main():
    jobs = [(family, method(**RUN)) for family in FAMILIES for method in (Lora, Full)]
    passed = [check_step(f, small_model(f), recipe, random_passages(16)) for f, recipe in jobs]
    name = model_names()[0]
    (batch,) = template_batches("frequency-concise", 1)
    for recipe in (Lora(), Full()):
        # Checkpoints hold bfloat16 values, so both precisions start from the same weights.
        model = build_model(name, dtype=torch.float32).cpu()
        for weight in model.parameters():
            weight.data = weight.data.bfloat16().float()
        passed.append(check_step(name, model, recipe, batch))
        gc.collect()
    if torch.cuda.is_available():
        passed.append(check_short_memory(name))
        torch.cuda.empty_cache()

    with tempfile.TemporaryDirectory() as folder:
        path, count = Path(folder) / "sharded.pt", max(torch.cuda.device_count(), 1)
        run_sharded(partial(sharded_runs, jobs, path), count, torch.get_num_threads())
        print(f"Sharded runs had {count} process(es).")
        passed += [
            check_run(*job, found) for job, found in zip(jobs, torch.load(path), strict=True)
        ]
    print(f"{sum(passed)} of {len(passed)} checks passed on {pick_device()}.")
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
