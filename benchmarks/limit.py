"""A LoRA step beside its matrix products at this CPU's peak rate: `python -m benchmarks.limit`.

No code that makes the same products is faster than that, so the ratio is at most 1. SmolLM3-3B is
a download of 6 GB, and its step needs 10 GB of memory. `--model NAME` takes another.
"""

from benchmarks.measure import ON_GPU, PAIRS, Side, peak_rate, record
from benchmarks.models import HARDWARE, chosen
from benchmarks.training import in_words, our_learner, workload
from probcoupling.training.recipe import Lora


def compare(name):
    learner, ours = our_learner(name, Lora()), Side()
    (warm,), (batch,) = workload(name, "concise", steps=1)
    learner.update(warm[:1], 0)
    for profile in [False] * PAIRS + [True]:
        loss = ours.run(lambda: learner.update(batch, Lora.learning_rate), profile=profile)
        assert loss.isfinite()
    record(
        ours,
        Side([ours.flop / peak_rate(HARDWARE.precision)] * PAIRS),
        case="limit",
        passages="concise",
        model=name,
        precision=HARDWARE.precision,
        peer="its matrix products at the peak rate",
        work=in_words([batch]),
    )


if __name__ == "__main__":
    if ON_GPU:
        print("limit: not run, as products are counted on a CPU only")
    else:
        for name in chosen([], [], ["HuggingFaceTB/SmolLM3-3B"])[1]:
            compare(name)
