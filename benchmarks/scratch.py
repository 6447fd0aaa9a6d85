"""From-scratch training, against a plain `GPT2LMHeadModel` loop: `python -m benchmarks.scratch`.

Both sides train the same runs from the same weights on the same statements. The peer has the
defaults of transformers and torch, and is handed its batches ready-made. Neither side's first
steps, in which a GPU compiles, are timed. The peer's own dropout is random, so the readouts are
compared after one more, untimed, plain run that drops what the stack dropped.
"""

import torch

from benchmarks.measure import ON_GPU, PAIRS, Side, record
from probcoupling.synthetic.readouts import read_events
from probcoupling.synthetic.settings import Cell, Schedule, Trial
from probcoupling.synthetic.stack import Stack
from probcoupling.synthetic.training import stacks_of
from testbed.plain_gpt2 import PlainRun

DEVICE = torch.device("cuda" if ON_GPU else "cpu")
WARM_UP = 3
TOLERANCE = 0.05 if ON_GPU else 1e-3
"""In probability. On a GPU our products are in TF32, and the peer's are not."""


def compare(cell: Cell, seeds: int, steps: int) -> None:
    runs = [Trial(seed=seed, rate=1e-3) for seed in range(seeds)]
    stacks = [Stack(cell, members, Schedule(), DEVICE) for members in stacks_of(cell, runs, DEVICE)]
    peers = [PlainRun(stack, run, "sdpa") for stack in stacks for run in range(len(stack.runs))]
    follower, total = PlainRun(stacks[0], 0), WARM_UP + (PAIRS + 1) * steps
    batches = [iter([peer.batch(step) for step in range(total)]) for peer in peers]

    def stacked(count: int = steps) -> None:
        for stack in stacks:
            stack.advance(count)

    def plain(count: int = steps) -> None:
        for peer, own in zip(peers, batches, strict=True):
            for _ in range(count):
                peer.train_on(next(own))

    stacked(WARM_UP)
    plain(WARM_UP)
    ours, theirs = Side(), Side()
    for profile in [False] * PAIRS + [True]:
        ours.run(stacked, profile=profile)
        theirs.run(plain, profile=profile)

    follower.follow(total)
    expected = follower.read()
    found = read_events(stacks[0].weights, stacks[0].size, stacks[0].vocabulary)
    record(
        ours,
        theirs,
        max(
            float((found[name][0] - expected[name]).abs().max())
            for name in ("internal", "verbalized")
        ),
        tolerance=TOLERANCE,
        case="scratch",
        model=f"size {cell.size}",
        peer="GPT2LMHeadModel loop",
        work=f"N={cell.events}, {steps} steps of {seeds} models",
    )


if __name__ == "__main__":
    compare(Cell(size="M", events=1024), seeds=8 if ON_GPU else 2, steps=10 if ON_GPU else 25)
    compare(Cell(size="L", events=4096), seeds=8 if ON_GPU else 2, steps=10 if ON_GPU else 5)
