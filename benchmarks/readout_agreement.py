"""Readouts on a GPU against the float32 CPU reference: `python -m benchmarks.readout_agreement`.

The reference is one plain forward pass for each prompt. The scorer must match it in float32. In
bfloat16 it must be no further from it than twice what plain passes in bfloat16 are.
"""

import copy
import sys

import numpy as np
import torch

from benchmarks.models import build_model, build_tokenizer, model_names
from benchmarks.readout_data import tokenizer_texts, workload
from probcoupling.models.loading import pick_device
from probcoupling.models.tiny import FAMILIES, tiny_model, tiny_tokenizer
from probcoupling.readouts.reader import read_probes
from probcoupling.readouts.settings import Readout
from testbed.plain_readouts import masses, plain_readouts


def errors(rows, reference):
    """The largest error in a mass, the mean relative one, and the largest in P(A) and in c."""

    def share_of_a(frame):
        letters = frame[frame.kind == "letter"]
        return (letters.p_a / (letters.p_a + letters.p_b)).to_numpy()

    def expected_digit(frame):
        digits = np.stack(frame.digits.dropna())
        return digits @ (np.arange(10) / 10 + 0.05) / digits.sum(1)

    ours, exact = masses(rows), masses(reference)
    return {
        "mass": np.abs(ours - exact).max(),
        "mean relative": np.abs(ours / exact - 1).mean(),
        "P(A)": np.abs(share_of_a(rows) - share_of_a(reference)).max(),
        "confidence": np.abs(expected_digit(rows) - expected_digit(reference)).max(),
    }


def agrees(name, on_cpu, tokenizer):
    probes, shown = workload("frequency-concise", 2)
    # Without unrelated attributes the prompts are the same whichever letter rounding favours.
    readout = Readout(wordings=2, unrelated=False)
    model = copy.deepcopy(on_cpu).to(pick_device())

    def read():
        return read_probes(model, tokenizer, probes, chat=True, readout=readout, shown=shown)

    rows = read()
    reference = plain_readouts(on_cpu, tokenizer, rows, probes)
    for weight in model.parameters():  # not the buffers: rotary frequencies stay in float32
        weight.data = weight.data.bfloat16()
    exact, rounded = errors(rows, reference), errors(read(), reference)
    plain = errors(plain_readouts(model, tokenizer, rows, probes), reference)
    for label, found in {"float32": exact, "bfloat16": rounded, "bfloat16, plain": plain}.items():
        figures = ", ".join(f"{key} {value:.1e}" for key, value in found.items())
        print(f"{name}, {model.device.type}, {label}: {figures}", flush=True)
    return (
        max(exact["mass"], exact["P(A)"], exact["confidence"]) < 1e-4
        and rounded["mean relative"] < 2 * plain["mean relative"]
    )


def main():
    results = {f: agrees(f"tiny {f}", tiny_model(f), tiny_tokenizer(f)) for f in FAMILIES}
    if torch.cuda.is_available():
        name = model_names()[0]
        model = build_model(name, dtype=torch.float32).cpu()
        results[name] = agrees(name, model, build_tokenizer(name, tokenizer_texts()))
    if failed := [name for name, passed in results.items() if not passed]:
        sys.exit(f"Too far from the reference: {', '.join(failed)}")


if __name__ == "__main__":
    main()
