"""PEFT's LoRA layers beside ours, both inside our step: `python -m benchmarks.peft_lora`."""

from functools import partial

from benchmarks.measure import alternate, record
from benchmarks.models import HARDWARE, build_model, model_names
from benchmarks.training import TOLERANCE, in_words, their_model, workload
from probcoupling.training.learner import Learner
from probcoupling.training.lora import add_adapters
from probcoupling.training.recipe import Lora
from probcoupling.training.sharding import Workers

RECIPE, WORKERS = Lora(), Workers(hardware=HARDWARE)


def losses(learner, batches):
    return [learner.update(batch, RECIPE.learning_rate).item() for batch in batches]


def compare(name):
    model = build_model(name)
    add_adapters(model, RECIPE, seed=0)
    ours = Learner(model, RECIPE, WORKERS)
    theirs = Learner(their_model(name, ours).get_base_model(), RECIPE, WORKERS)
    warm, run = workload(name, "concise")
    for learner in (ours, theirs):
        losses(learner, warm)
    record(
        *alternate(partial(losses, ours, run), partial(losses, theirs, run)),
        tolerance=TOLERANCE,
        case="lora-layers",
        passages="concise",
        model=name,
        precision=HARDWARE.precision,
        peer="our step with PEFT's layers",
        work=in_words(run),
    )


if __name__ == "__main__":
    compare(model_names()[0])
