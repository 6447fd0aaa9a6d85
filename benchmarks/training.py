"""Fine-tuning beside the Hugging Face Trainer: `python -m benchmarks.training [case ...]`.

Both sides start from the same weights and take the same steps on the same batches. The first few
steps are not timed; on a GPU they hold one batch of each size, so that every graph is recorded.
`max_difference` is the largest difference between the two sides' losses on any step.
"""

import copy
import gc
import sys
import time
from functools import cache

import torch
from transformers import TrainerCallback

from benchmarks.measure import record, timed
from benchmarks.models import HARDWARE, build_model, model_names
from benchmarks.training_data import template_batches
from probcoupling.training.learner import Learner, learning_rate
from probcoupling.training.lora import add_adapters
from probcoupling.training.packing import count_targets, pack, padded
from probcoupling.training.recipe import Full, Lora
from probcoupling.training.sharding import Workers
from testbed.trainer import make_trainer, step_losses, with_peft

ON_GPU = torch.cuda.is_available()
PAPER = {"Trainer, 4 x 4 padded": {"micro_batch": 4}}
BEST = {
    "Trainer, 16 padding-free": {"micro_batch": 16, "flatten": True},
    "Trainer, 16 padded": {"micro_batch": 16},
}
CASES = {
    "lora-concise": (Lora(), "frequency-concise", PAPER),
    "lora-best": (Lora(), "frequency-concise", BEST),
    "lora-detailed": (Lora(), "frequency-detailed", PAPER),
    "fft": (Full(), "frequency-concise", PAPER),
}


@cache
def workload(source):
    """Batches to warm up on, and batches to time."""
    steps = 20 if ON_GPU else 4 if source.endswith("concise") else 2
    first, *rest = template_batches(source, steps + 1)
    packs = [padded([pack(batch, 1)])[0] for batch in rest]
    by_size = {(len(p.tokens), p.grid.shape): batch for p, batch in zip(packs, rest, strict=True)}
    return [first, *by_size.values()] if ON_GPU else [first], rest


def fresh_model(name, recipe):
    gc.collect()
    torch.cuda.empty_cache()
    return build_model(name, dtype=None if isinstance(recipe, Lora) else torch.float32)


@cache
def ours(name, recipe, source):
    """Seconds, each step's loss, and the adapters that training started from."""
    model, start = fresh_model(name, recipe), None
    if isinstance(recipe, Lora):
        add_adapters(model, recipe, seed=0)
        start = copy.deepcopy({n: p.detach() for n, p in model.named_parameters() if "lora" in n})
    learner = Learner(model, recipe, Workers(hardware=HARDWARE))
    warm, rest = workload(source)
    rates = (learning_rate(recipe, step, len(warm + rest)) for step in range(len(warm + rest)))

    def run(batches):
        return [learner.update(batch, next(rates)) for batch in batches]

    warm_seconds, warm_losses = timed(lambda: run(warm))
    seconds, losses = timed(lambda: run(rest))
    rate = sum(map(count_targets, rest)) / seconds
    print(f"{name}, {source}: {rate:,.0f} tokens/s, after {warm_seconds:.1f} s of warm-up")
    return seconds, torch.stack(warm_losses + losses).cpu(), start


class Clock(TrainerCallback):
    """Times the steps after the first `untimed`, leaving out the Trainer's own start and end."""

    def __init__(self, untimed):
        self.untimed = untimed

    def on_step_end(self, args, state, control, **kwargs):
        if ON_GPU and state.global_step in (self.untimed, state.max_steps):
            torch.cuda.synchronize()
        if state.global_step == self.untimed:
            self.start = time.perf_counter()
        if state.global_step == state.max_steps:
            self.seconds = time.perf_counter() - self.start


def peer(name, recipe, source, start, options):
    model = fresh_model(name, recipe)
    if isinstance(recipe, Lora):
        model = with_peft(model, recipe, start)
    warm, rest = workload(source)
    clock = Clock(len(warm))
    trainer = make_trainer(model, recipe, warm + rest, callbacks=[clock], **options)
    trainer.train()
    return clock.seconds, torch.tensor(step_losses(trainer))


def compare(case, name):
    recipe, source, peers = CASES[case]
    if isinstance(recipe, Full) and name.endswith("8B"):
        print(f"{case}, {name}: not run, as it does not fit one GPU on either side")
        return
    seconds, losses, start = ours(name, recipe, source)
    tried = {label: peer(name, recipe, source, start, options) for label, options in peers.items()}
    label = min(tried, key=lambda label: tried[label][0])
    _, batches = workload(source)
    record(
        case=case,
        model=name,
        peer=label + (" + PEFT" if isinstance(recipe, Lora) else ""),
        ours_seconds=seconds,
        peer_seconds=tried[label][0],
        max_difference=(losses - tried[label][1]).abs().max().item(),
        work=f"{len(batches)} steps of 16 passages, {sum(map(count_targets, batches)):,} tokens",
    )


def main(cases):
    if unknown := set(cases) - set(CASES):
        sys.exit(f"Unknown cases {sorted(unknown)}; choose from {', '.join(CASES)}.")
    # cuDNN's attention builds a plan for each new shape, which would slow the Trainer unfairly.
    torch.backends.cuda.enable_cudnn_sdp(False)
    for name in model_names():
        for case in cases or CASES:
            compare(case, name)


if __name__ == "__main__":
    main(sys.argv[1:])
