"""Fine-tuning beside the Trainer: `python -m benchmarks.training [case ...] [--model NAME]`.

Both sides start from the same weights and take the same steps on the same batches. The first few
steps are not timed; on a GPU they hold one batch of each size, so that every graph is recorded.
`max_difference` is the largest difference between the two sides' losses on any step.
"""

import gc
from statistics import median

import torch
from transformers import AutoTokenizer, TrainerCallback

from benchmarks.measure import ON_GPU, PAIRS, Side, record
from benchmarks.models import HARDWARE, SHAPES, build_model, chosen, our_model
from benchmarks.training_data import template_batches
from probcoupling.training.learner import Learner, learning_rate
from probcoupling.training.lora import add_adapters
from probcoupling.training.packing import count_targets, pack, padded
from probcoupling.training.recipe import Full, Lora
from probcoupling.training.sharding import Workers
from testbed.trainer import make_trainer, step_losses, with_peft

TOLERANCE = {"float32": 1e-4, "bfloat16": 0.1}[HARDWARE.precision]
PAPER = {"Trainer, 4 x 4 padded": {"micro_batch": 4}}
BEST = {
    "Trainer, 16 padding-free": {"micro_batch": 16, "flatten": True},
    "Trainer, 16 padded": {"micro_batch": 16},
}
CASES = {
    "lora-best": (Lora(), "concise", BEST),
    "fft-best": (Full(), "concise", BEST),
    "lora-concise": (Lora(), "concise", PAPER),
    "lora-detailed": (Lora(), "detailed", PAPER),
    "fft": (Full(), "concise", PAPER),
}
USUAL = [*CASES] if ON_GPU else ["lora-best", "fft-best", "lora-concise"]


def workload(name, passages, steps=None):
    """Batches to warm up on, and the batches of each run."""
    steps = steps or (20 if ON_GPU else 2 if passages == "concise" else 1)
    tokenizer = None if name in SHAPES else AutoTokenizer.from_pretrained(name)
    first, *rest = template_batches(f"frequency-{passages}", steps + 1, tokenizer)
    packs = [padded([pack(batch, 1)])[0] for batch in rest]
    by_size = {(len(p.tokens), p.grid.shape): batch for p, batch in zip(packs, rest, strict=True)}
    return [first, *by_size.values()] if ON_GPU else [first], rest


def our_learner(name, recipe):
    gc.collect()
    torch.cuda.empty_cache()
    model = our_model(name, float32_weights=isinstance(recipe, Full))
    if isinstance(recipe, Lora):
        add_adapters(model, recipe, seed=0)
    return Learner(model, recipe, Workers(hardware=HARDWARE))


def their_model(name, learner):
    """The model that the Trainer gets, with the weights that `learner` has."""
    if isinstance(learner.recipe, Full):
        return build_model(name, dtype=torch.float32)
    adapters = {key: weight.detach().clone() for key, weight in learner.weights.items()}
    return with_peft(build_model(name), learner.recipe, adapters)


def in_words(batches):
    distinct = sum(len(pack(batch, 1).tokens) for batch in batches)
    passages, targets = sum(map(len, batches)), sum(map(count_targets, batches))
    return f"{passages} passages in steps of 16, {targets:,} tokens, {distinct:,} distinct"


class Turns(TrainerCallback):
    """Whenever the Trainer has finished a run of steps, `learner` takes the same ones.

    The Trainer's own start and end are not timed. The last run is profiled.
    """

    def __init__(self, learner, warm, run):
        self.learner, self.batches = learner, warm + (PAIRS + 1) * run
        self.ends = range(len(warm), len(self.batches) + 1, len(run))
        self.ours, self.theirs, self.losses = Side(), Side(), []

    def on_step_end(self, args, state, control, **kwargs):
        step = state.global_step
        if step not in self.ends:
            return
        if step == self.ends[0]:
            self.catch_up(step)
        else:
            self.stop()
            self.ours.run(lambda: self.catch_up(step), profile=step == self.ends[-1])
        if step != self.ends[-1]:
            self.stop = self.theirs.start(profile=step == self.ends[-2])

    def catch_up(self, steps):
        for step in range(len(self.losses), steps):
            rate = learning_rate(self.learner.recipe, step, len(self.batches))
            self.losses.append(self.learner.update(self.batches[step], rate))


def beside_trainer(name, recipe, warm, run, options):
    learner = our_learner(name, recipe)
    turns, model = Turns(learner, warm, run), their_model(name, learner)
    options = options | {"bfloat16": HARDWARE.precision == "bfloat16", "callbacks": [turns]}
    trainer = make_trainer(model, recipe, turns.batches, **options)
    trainer.train()
    differences = torch.stack(turns.losses).cpu() - torch.tensor(step_losses(trainer))
    return turns.ours, turns.theirs, differences.abs().max().item()


def compare(case, name):
    recipe, passages, peers = CASES[case]
    if isinstance(recipe, Full) and name.endswith("8B"):
        print(f"{case}, {name}: not run, as it does not fit one GPU on either side")
        return
    warm, run = workload(name, passages)
    tried = {label: beside_trainer(name, recipe, warm, run, peers[label]) for label in peers}
    label = min(
        tried, key=lambda key: median(tried[key][1].seconds) / median(tried[key][0].seconds)
    )
    record(
        *tried[label],
        tolerance=TOLERANCE,
        case=case,
        passages=passages,
        model=name,
        precision=HARDWARE.precision,
        peer=label + (" + PEFT" if isinstance(recipe, Lora) else ""),
        work=in_words(run),
    )


if __name__ == "__main__":
    cases, names = chosen(CASES, USUAL)
    for name in names:
        for case in cases:
            compare(case, name)
