"""The compiled, recorded step of a GPU against the CPU. Run with -s to see the differences."""

import pytest
import torch

from probcoupling.synthetic.readouts import read_events
from probcoupling.synthetic.settings import Cell, Schedule, Trial
from probcoupling.synthetic.stack import Stack

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

CELL = Cell(size="M", events=1024)
RUNS = [Trial(seed=seed, rate=rate) for seed in range(4) for rate in (1e-3, 1e-4)]
SCHEDULE = Schedule(exposure=1)
STEPS = SCHEDULE.steps(CELL.events)


def new_stack(device):
    return Stack(CELL, RUNS, SCHEDULE, torch.device(device))


def test_a_whole_run_agrees_with_the_cpu():
    cpu, gpu = new_stack("cpu"), new_stack("cuda")
    first = {name: weight.clone() for name, weight in cpu.weights.items()}
    cpu.advance(STEPS)
    gpu.advance(STEPS)
    expected, found = (read_events(s.weights, s.size, s.vocabulary) for s in (cpu, gpu))
    loss = (gpu.loss_sum.cpu() - cpu.loss_sum).abs().max() / STEPS
    readout = max((found[n] - expected[n]).abs().max() for n in ("internal", "verbalized"))
    update = max(
        (gpu.weights[name].cpu() - weight).norm() / (weight - first[name]).norm()
        for name, weight in cpu.weights.items()
    )
    print(f"\n{STEPS} steps: loss {loss:.1e}, readouts {readout:.1e}, update {update:.1e}")
    assert loss < 1e-3
    assert readout < 5e-3
    assert update < 0.05


def test_a_resumed_stack_ends_with_the_same_state():
    whole, resumed = new_stack("cuda"), new_stack("cuda")
    whole.advance(20)
    for tensor, value in zip(resumed.state(), whole.state(), strict=True):
        tensor.copy_(value)
    whole.advance(STEPS - 20)
    resumed.advance(STEPS - 20)
    assert int(resumed.step) == STEPS
    assert all(map(torch.equal, whole.state(), resumed.state()))
