"""From-scratch training, against a plain `GPT2LMHeadModel` loop: `python -m benchmarks.scratch`.

Both sides train the same runs from the same weights on the same statements. The peer has the
defaults of transformers and torch, and is handed its batches ready-made. Neither side's first
steps, in which a GPU compiles, are timed. The peer's own dropout is random, so the readouts are
compared after one more, untimed, plain run that drops what the stack dropped.
"""

import torch

from benchmarks.measure import record, timed
from probcoupling.synthetic.readouts import read_events
from probcoupling.synthetic.settings import Cell, Schedule, Trial
from probcoupling.synthetic.stack import Stack
from probcoupling.synthetic.training import stacks_of
from testbed.plain_gpt2 import PlainRun

ON_GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda" if ON_GPU else "cpu")
WARM_UP = 3
ROUNDS = 4
"""The sides take turns, so that a busy moment of the machine does not fall on one alone."""


def compare(cell: Cell, seeds: int, steps: int) -> None:
    runs = [Trial(seed=seed, rate=1e-3) for seed in range(seeds)]
    stacks = [Stack(cell, members, Schedule(), DEVICE) for members in stacks_of(cell, runs, DEVICE)]
    peers = [PlainRun(stack, run, "sdpa") for stack in stacks for run in range(len(stack.runs))]
    follower = PlainRun(stacks[0], 0)
    batches = [iter([peer.batch(step) for step in range(WARM_UP + steps)]) for peer in peers]

    def one_round(count: int) -> tuple[float, float]:
        def plain() -> None:
            for peer, own in zip(peers, batches, strict=True):
                for _ in range(count):
                    peer.train_on(next(own))

        return timed(lambda: [stack.advance(count) for stack in stacks])[0], timed(plain)[0]

    one_round(WARM_UP)
    ours, theirs = zip(*(one_round(steps // ROUNDS) for _ in range(ROUNDS)), strict=True)

    follower.follow(WARM_UP + steps)
    expected = follower.read()
    found = read_events(stacks[0].weights, stacks[0].size, stacks[0].vocabulary)
    record(
        case="scratch",
        model=f"size {cell.size}",
        peer="GPT2LMHeadModel loop",
        ours_seconds=sum(ours),
        peer_seconds=sum(theirs),
        max_difference=max(
            float((found[name][0] - expected[name]).abs().max())
            for name in ("internal", "verbalized")
        ),
        work=f"N={cell.events}, {seeds} runs of {steps} steps",
    )


if __name__ == "__main__":
    compare(Cell(size="M", events=1024), seeds=8 if ON_GPU else 2, steps=40 if ON_GPU else 100)
    compare(Cell(size="L", events=4096), seeds=8 if ON_GPU else 2, steps=40 if ON_GPU else 20)
