"""PEFT's LoRA beside ours, both inside our step: `python -m benchmarks.peft_lora`.

The two take the same steps in turn, so that a change in the machine's load reaches both. On a CPU
the clock counts only this process's time.
"""

import time

import torch

from benchmarks.measure import timed
from benchmarks.models import HARDWARE, model_names
from benchmarks.training import fresh_model, workload
from probcoupling.training.learner import Learner
from probcoupling.training.lora import add_adapters
from probcoupling.training.recipe import Lora
from probcoupling.training.sharding import Workers
from testbed.trainer import with_peft

RECIPE = Lora()


def step(learner, batch):
    start = time.process_time()
    wall, loss = timed(lambda: learner.update(batch, RECIPE.learning_rate))
    return wall if HARDWARE.device == "cuda" else time.process_time() - start, loss.item()


def compare(name):
    ours = fresh_model(name, RECIPE)
    add_adapters(ours, RECIPE, seed=0)
    start = {key: weight.detach() for key, weight in ours.named_parameters() if "lora" in key}
    theirs = with_peft(fresh_model(name, RECIPE), RECIPE, start).get_base_model()
    learners = [Learner(model, RECIPE, Workers(hardware=HARDWARE)) for model in (ours, theirs)]
    warm, rest = workload("frequency-concise")
    steps = torch.tensor([[step(one, batch) for one in learners] for batch in warm + 2 * rest])
    seconds, losses = steps[len(warm) :].unbind(-1)
    ratios = seconds[:, 1] / seconds[:, 0]
    print(
        f"{name}: PEFT takes {ratios.median():.2f} times as long as ours "
        f"({ratios.min():.2f} to {ratios.max():.2f} over {len(ratios)} steps); "
        f"the losses differ by at most {losses.diff().abs().max():.1e}"
    )


if __name__ == "__main__":
    compare(model_names()[0])
