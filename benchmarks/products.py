"""How much of our time on a CPU is matrix products: `python -m benchmarks.products`.

Only fewer tokens make those cheaper, so a case's ratio divided by this share is the most that
tuning everything else could reach.
"""

import pandas as pd
import torch

from benchmarks import training
from benchmarks.models import HARDWARE, build_model, build_tokenizer, model_names
from benchmarks.readout_data import tokenizer_texts, workload
from probcoupling.readouts.reader import read_probes
from probcoupling.readouts.settings import Readout
from probcoupling.synthetic.settings import Cell, Schedule, Trial
from probcoupling.synthetic.stack import Stack
from probcoupling.synthetic.training import stacks_of
from probcoupling.training.learner import Learner
from probcoupling.training.lora import add_adapters
from probcoupling.training.recipe import Lora
from probcoupling.training.sharding import Workers

PRODUCTS = r"mm_?$|_linear_pointwise"


def profile(case, work, *arguments, **options):
    with torch.profiler.profile() as profiler:
        work(*arguments, **options)
    times = pd.Series({op.key: op.self_cpu_time_total for op in profiler.key_averages()})
    shares = times / times.sum()
    products = shares.index.str.contains(PRODUCTS)
    others = ", ".join(f"{op} {share:.0%}" for op, share in shares[~products].nlargest(2).items())
    print(f"{case}: products {shares[products].sum():.0%}, then {others}", flush=True)


def main():
    for name in model_names():
        model, tokenizer = build_model(name), build_tokenizer(name, tokenizer_texts())
        for length in ("concise", "detailed"):
            probes, shown = workload(f"frequency-{length}", 1)
            options = {"chat": True, "readout": Readout(completion=False), "shown": shown}
            profile(f"readout-{length}, {name}", read_probes, model, tokenizer, probes, **options)
        for case in ("lora-concise", "lora-detailed", "fft"):
            recipe, source, _ = training.CASES[case]
            model = training.fresh_model(name, recipe)
            if isinstance(recipe, Lora):
                add_adapters(model, recipe, seed=0)
            learner, (warm, timed) = (
                Learner(model, recipe, Workers(hardware=HARDWARE)),
                training.workload(source),
            )
            learner.update(warm[0], 0)
            profile(f"{case}, {name}", learner.update, timed[0], recipe.learning_rate)
    runs, cpu = [Trial(seed=seed, rate=1e-3) for seed in range(2)], torch.device("cpu")
    for cell in (Cell(size="M", events=1024), Cell(size="L", events=4096)):
        stack = Stack(cell, stacks_of(cell, runs, cpu)[0], Schedule(), cpu)
        stack.advance(2)
        profile(f"scratch, size {cell.size}", stack.advance, 5)


if __name__ == "__main__":
    main()
