"""The nudge against plain autograd, with a forward and a backward pass for each prompt.

Both sides read one wording under the paper's confidence rule, take no gradient of a weight, and
compute logits only where they are read.
"""

import pandas as pd

from benchmarks.measure import ON_GPU, alternate, record
from benchmarks.models import HARDWARE, build_model, build_tokenizer, model_names
from benchmarks.readout_data import SOURCES, tokenizer_texts, workload
from probcoupling.nudge.nudger import Nudger
from probcoupling.readouts.settings import Readout
from testbed.plain_nudge import PlainNudge, prompt_rows

ENTITIES = 10 if ON_GPU else 2
TOLERANCE = {"float32": 1e-3, "bfloat16": 0.1}
"""In a cosine."""


def compare(name: str, source: str) -> None:
    model, tokenizer = build_model(name), build_tokenizer(name, tokenizer_texts())
    nudger = Nudger(model, tokenizer, chat=True, readout=Readout(wordings=1), rule="single-digit")
    items, plain = nudger.items(*workload(source, ENTITIES)), PlainNudge(model, tokenizer)
    asked = [(prompt_rows(tokenizer, model.config, probe), probe) for (probe,) in items]

    def ours(count: int = ENTITIES) -> pd.Series:
        return pd.concat(nudger.nudge(items[:count]))["cosine"]

    def theirs(count: int = ENTITIES) -> pd.Series:
        found = (plain.rows(rows, probe.question, probe.context) for rows, probe in asked[:count])
        return pd.concat(found)["cosine"]

    if ON_GPU:  # on a CPU, the check of the engine has warmed the model up
        ours(1), theirs(1)
    prompts = [prompt for rows, _ in asked for prompt in rows["prompt"]]
    tokens = sum(map(len, tokenizer(prompts, add_special_tokens=False).input_ids))
    record(
        *alternate(ours, theirs),
        tolerance=TOLERANCE[HARDWARE.precision],
        case="nudge",
        passages=source.removeprefix("frequency-"),
        model=name,
        precision=HARDWARE.precision,
        peer="plain autograd, prompt by prompt",
        work=f"{ENTITIES} entities, {len(prompts)} prompts, {tokens:,} tokens",
    )


if __name__ == "__main__":
    for name in model_names() if ON_GPU else model_names()[:1]:
        compare(name, SOURCES[0])
